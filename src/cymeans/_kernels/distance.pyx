# Distances that are results in themselves: each row to its own centre, and each row to all.

cdef enum:
    COST_BLOCK_VALUES = 1 << 15
    # A tile of the distance table; its accumulators take half of the registers.
    TABLE_ROWS = 4 + 4 * (LANES // 16)
    TABLE_VECS = 2
    TABLE_CENTERS = TABLE_VECS * DLANES
    # Sparse rows use |x|^2 + |c|^2 - 2 x.c only where that loses less than a digit.
    MOST_TABLE_CANCELLATION = 8


@cython.final
cdef class OwnDistances(Kernel):
    cdef const int* labels  # NULL: every row is measured against the first centre
    cdef const Py_ssize_t* listed  # NULL: every row
    cdef Py_ssize_t count
    cdef Py_ssize_t block_rows
    cdef double* block_costs
    cdef double* out  # NULL when only the total is wanted

    def __init__(self, Rows rows not None, centers, labels, indices):
        self.attach(rows)
        self.meet(centers, len(centers))
        self.count = self.n_rows
        if labels is not None:
            self.labels = rows.labels_of(labels)
        if indices is not None:
            self.listed = rows.indices_of(indices)
            self.count = len(indices)

    cdef double measure(self) except? -1:
        # The blocks depend on the shape alone, and so does the order of the additions.
        self.block_rows = clamp(COST_BLOCK_VALUES // self.row_size, 16, 1024)
        cdef Py_ssize_t block, n_blocks = ceil_div(self.count, self.block_rows)
        self.block_costs = <double*>self.allocate(n_blocks, sizeof(double))
        self.run(<Task>self.measure_block, n_blocks, self.count * self.distance_work())
        cdef double total = 0
        for block in range(n_blocks):
            total += self.block_costs[block]
        return total

    cdef void measure_block(self, Py_ssize_t block, int thread) noexcept nogil:
        cdef Py_ssize_t i, row, first = block * self.block_rows
        cdef Py_ssize_t stop = min(first + self.block_rows, self.count)
        cdef double distance, cost = 0
        # Copies that no store can alias, and that so stay in registers.
        cdef Matrix matrix = self.rows.matrix, centers = self.centers
        cdef const double* weights = self.rows.weight_of
        cdef const Py_ssize_t* listed = self.listed
        cdef const int* labels = self.labels
        cdef double* out = self.out
        cdef void* spare = mine(self.spare, thread)
        cdef SparseRow entries
        cdef int center
        for i in range(first, stop):
            row = listed[i] if listed else i
            center = labels[row] if labels else 0
            if is_sparse(&matrix):
                entries = sparse_row_at(&self.rows.matrix, row)
                distance = sparse_distance(
                    &entries, center_at(&centers, center), centers.norms[center]
                )
            elif matrix.gathered:
                distance = gathered_distance(
                    &self.rows.matrix, row, center_at(&centers, center), spare
                )
            else:
                distance = squared_distance(
                    Row(row_address(&matrix, row), matrix.single),
                    center_at(&centers, center),
                    matrix.n_features,
                )
            cost += weights[row] * distance if weights else distance
            if out:
                out[i] = distance
        self.block_costs[block] = cost


cdef double gathered_distance(
    const Matrix* matrix, Py_ssize_t row, Row center, void* spare
) noexcept nogil:
    return squared_distance(gather_row(matrix, row, spare), center, matrix.n_features)


def inertia(rows, centers, labels):
    """The weighted sum of squared distances to the centres that an Assigner's labels name."""
    return OwnDistances(rows, centers, labels, None).measure()


def own_distances(rows, centers, labels=None, indices=None):
    """The squared distance of each row, or each listed row, to its centre or else to the first."""
    cdef OwnDistances kernel = OwnDistances(rows, centers, labels, indices)
    cdef cnp.ndarray out = new_vector(kernel.count, cnp.NPY_DOUBLE)
    kernel.out = <double*>cnp.PyArray_DATA(out)
    kernel.measure()
    return out


cdef inline void distance_tile(
    const double* rows,
    Py_ssize_t row_step,
    Py_ssize_t feature_step,
    const double* panel,
    Py_ssize_t n_features,
    bint squared,
    double* out,
    Py_ssize_t out_step,
) noexcept nogil:
    """Write TABLE_ROWS x TABLE_CENTERS distances. `panel` holds the centres feature by feature."""
    cdef dvec totals[TABLE_ROWS][TABLE_VECS]
    cdef dvec gaps
    cdef Py_ssize_t feature, r, v
    for r in range(TABLE_ROWS):
        for v in range(TABLE_VECS):
            totals[r][v] = dvec_splat(0)
    for feature in range(n_features):
        for r in range(TABLE_ROWS):
            for v in range(TABLE_VECS):
                gaps = dvec_sub(
                    dvec_splat(rows[r * row_step + feature * feature_step]),
                    dvec_load(panel + feature * TABLE_CENTERS + v * DLANES),
                )
                totals[r][v] = dvec_muladd(gaps, gaps, totals[r][v])
    for r in range(TABLE_ROWS):
        for v in range(TABLE_VECS):
            dvec_store(
                out + r * out_step + v * DLANES,
                totals[r][v] if squared else dvec_sqrt(totals[r][v]),
            )


cdef inline void sparse_products(
    const SparseRow* row, const double* panel, double* out
) noexcept nogil:
    cdef dvec totals[TABLE_VECS]
    cdef Py_ssize_t i, v
    for v in range(TABLE_VECS):
        totals[v] = dvec_splat(0)
    for i in range(row.count):
        for v in range(TABLE_VECS):
            totals[v] = dvec_muladd(
                dvec_splat(entry_value(row, i)),
                dvec_load(panel + entry_column(row, i) * TABLE_CENTERS + v * DLANES),
                totals[v],
            )
    for v in range(TABLE_VECS):
        dvec_store(out + v * DLANES, totals[v])


cdef inline void copy_distances(const double* values, Py_ssize_t count, real* out) noexcept nogil:
    cdef Py_ssize_t i
    if count == TABLE_CENTERS:  # a constant length compiles to vector moves
        for i in range(TABLE_CENTERS):
            out[i] = <real>values[i]
    else:
        for i in range(count):
            out[i] = <real>values[i]


@cython.final
cdef class DistanceTable(Kernel):
    cdef Matrix out
    cdef double* panels
    cdef Scratch wide_rows
    cdef Py_ssize_t block_rows
    cdef bint squared

    cdef int fill(self, Rows rows, cnp.ndarray centers, bint squared, cnp.ndarray out) except -1:
        self.attach(rows)
        self.out = matrix_of(out)
        self.squared = squared
        cdef Py_ssize_t n_clusters = self.out.n_features
        cdef Py_ssize_t n_slots = round_up(n_clusters, TABLE_CENTERS)
        self.meet(centers, n_clusters)
        self.panels = <double*>self.allocate(n_slots * self.n_features, sizeof(double))
        self.run(
            <Task>self.pack_panel, n_slots // TABLE_CENTERS, 32.0 * n_slots * self.n_features
        )
        cdef double row_work = n_slots * self.distance_work() / 4
        self.block_rows = round_up(
            clamp(<Py_ssize_t>(MAX_TASK_WORK / row_work), 1, min(64, self.n_rows)), TABLE_ROWS
        )
        cdef Task task = <Task>self.fill_sparse_block
        if not self.sparse:
            task = <Task>self.fill_block
            self.wide_rows = self.allocate_scratch(
                self.block_rows * self.n_features, sizeof(double)
            )
        return self.run(task, ceil_div(self.n_rows, self.block_rows), self.n_rows * row_work)

    cdef inline double* panel_at(self, Py_ssize_t panel) noexcept nogil:
        return self.panels + panel * TABLE_CENTERS * self.n_features

    cdef inline Py_ssize_t panel_width(self, Py_ssize_t panel) noexcept nogil:
        return min(<Py_ssize_t>TABLE_CENTERS, self.out.n_features - panel * TABLE_CENTERS)

    cdef void pack_panel(self, Py_ssize_t panel, int thread) noexcept nogil:
        cdef Py_ssize_t feature, lane, last = self.panel_width(panel) - 1
        cdef double* out = self.panel_at(panel)
        cdef Row centers[TABLE_CENTERS]
        for lane in range(TABLE_CENTERS):
            centers[lane] = center_at(&self.centers, panel * TABLE_CENTERS + min(lane, last))
        for feature in range(self.n_features):
            for lane in range(TABLE_CENTERS):
                out[feature * TABLE_CENTERS + lane] = value_at(centers[lane], feature)

    cdef inline void store(
        self, Py_ssize_t row, Py_ssize_t panel, const double* values
    ) noexcept nogil:
        cdef char* out = row_address(&self.out, row) + panel * TABLE_CENTERS * item_size(&self.out)
        if self.out.single:
            copy_distances(values, self.panel_width(panel), <float*>out)
        else:
            copy_distances(values, self.panel_width(panel), <double*>out)

    cdef void fill_block(self, Py_ssize_t block, int thread) noexcept nogil:
        cdef Py_ssize_t n_features = self.n_features, first = block * self.block_rows
        cdef Py_ssize_t count = min(self.block_rows, self.n_rows - first)
        cdef double* rows = <double*>mine(self.wide_rows, thread)
        cdef double tile[TABLE_ROWS * TABLE_CENTERS]
        cdef Py_ssize_t r, panel, start
        for r in range(round_up(count, TABLE_ROWS)):
            widen_row(
                self.row(first + min(r, count - 1), thread), n_features, rows + r * n_features
            )
        if not are_usable(Row(rows, False), count * n_features):
            self.met_unusable_value = True
        for panel in range(ceil_div(self.out.n_features, TABLE_CENTERS)):
            start = 0
            while start < count:
                distance_tile(
                    rows + start * n_features,
                    n_features,
                    1,
                    self.panel_at(panel),
                    n_features,
                    self.squared,
                    tile,
                    TABLE_CENTERS,
                )
                for r in range(min(<Py_ssize_t>TABLE_ROWS, count - start)):
                    self.store(first + start + r, panel, tile + r * TABLE_CENTERS)
                start += TABLE_ROWS

    cdef void fill_sparse_block(self, Py_ssize_t block, int thread) noexcept nogil:
        cdef Py_ssize_t row, panel, lane, center, first = block * self.block_rows
        cdef double values[TABLE_CENTERS]
        cdef double norm, norms, distance
        cdef AnyRow any_row
        for row in range(first, min(first + self.block_rows, self.n_rows)):
            any_row = self.any_row(row, thread)
            if not is_usable(&any_row, self.n_features):
                self.met_unusable_value = True
            norm = sum_of_squares(
                any_row.sparse.entries, any_row.sparse.count, any_row.sparse.factor
            )
            for panel in range(ceil_div(self.out.n_features, TABLE_CENTERS)):
                sparse_products(&any_row.sparse, self.panel_at(panel), values)
                for lane in range(self.panel_width(panel)):
                    center = panel * TABLE_CENTERS + lane
                    norms = norm + self.centers.norms[center].high + self.centers.norms[center].low
                    distance = norms - 2 * values[lane]
                    if distance * MOST_TABLE_CANCELLATION < norms:
                        distance = distance_to_center(&any_row, &self.centers, center)
                    values[lane] = distance if self.squared else sqrt(distance)
                self.store(row, panel, values)


def distance_table(Rows rows not None, cnp.ndarray centers not None, bint squared):
    """Every row's distance to every centre, computed in float64, in the rows' float width."""
    cdef bint single = rows.matrix.single and rows.array.dtype.kind == "f"
    cdef cnp.ndarray out = new_matrix(rows.matrix.n_rows, len(centers), single)
    DistanceTable().fill(rows, centers, squared, out)
    return out
