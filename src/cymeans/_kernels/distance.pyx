# Distances that are results in themselves: each row to its own centre, and each row to all.

cdef enum:
    COST_BLOCK_VALUES = 1 << 15
    # A tile of the distance table: eight accumulators, which every instruction set can hold.
    TABLE_ROWS = 4
    TABLE_VECS = 2
    TABLE_CENTERS = TABLE_VECS * DLANES


@cython.final
cdef class OwnDistances(Kernel):
    cdef Matrix centers
    cdef const int* labels
    cdef Py_ssize_t block_rows
    cdef double* block_costs
    cdef double* out  # NULL when only the total is wanted

    cdef double measure(self, Rows rows, centers, labels, double* out) except? -1:
        self.attach(rows)
        self.centers = rows.centers_of(centers, len(centers))
        self.labels = rows.labels_of(labels)
        self.out = out
        # The blocks depend on the shape alone, and so does the order of the additions.
        self.block_rows = clamp(COST_BLOCK_VALUES // self.n_features, 16, 1024)
        cdef Py_ssize_t block, n_blocks = ceil_div(self.n_rows, self.block_rows)
        self.block_costs = <double*>self.allocate(n_blocks, sizeof(double))
        self.run(
            <Task>self.measure_block,
            n_blocks,
            <double>self.n_rows * (self.n_features + 8) * EXACT_WORK,
        )
        cdef double total = 0
        for block in range(n_blocks):
            total += self.block_costs[block]
        return total

    cdef void measure_block(self, Py_ssize_t block, int thread) noexcept nogil:
        cdef Py_ssize_t row, first = block * self.block_rows
        cdef double distance, cost = 0
        for row in range(first, min(first + self.block_rows, self.n_rows)):
            distance = squared_distance(
                self.row(row, thread), center_at(&self.centers, self.labels[row]), self.n_features
            )
            cost += self.rows.weight(row) * distance
            if self.out:
                self.out[row] = distance
        self.block_costs[block] = cost


def inertia(Rows rows not None, centers, labels):
    """The weighted sum of squared distances to the centres that an Assigner's labels name."""
    return OwnDistances().measure(rows, centers, labels, NULL)


def own_distances(Rows rows not None, centers, labels):
    """Each row's squared distance to the centre that an Assigner's labels name."""
    cdef cnp.ndarray out = new_vector(rows.matrix.n_rows, cnp.NPY_DOUBLE)
    OwnDistances().measure(rows, centers, labels, <double*>cnp.PyArray_DATA(out))
    return out


cdef inline void distance_tile(
    const double* rows, const double* panel, Py_ssize_t n_features, bint squared, double* out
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
                    dvec_splat(rows[r * n_features + feature]),
                    dvec_load(panel + feature * TABLE_CENTERS + v * DLANES),
                )
                totals[r][v] = dvec_muladd(gaps, gaps, totals[r][v])
    for r in range(TABLE_ROWS):
        for v in range(TABLE_VECS):
            dvec_store(
                out + r * TABLE_CENTERS + v * DLANES,
                totals[r][v] if squared else dvec_sqrt(totals[r][v]),
            )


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
        cdef Py_ssize_t center, feature, n_clusters = self.out.n_features
        cdef Matrix matrix = rows.centers_of(centers, n_clusters)
        cdef Py_ssize_t padded_size = round_up(n_clusters, TABLE_CENTERS) * self.n_features
        cdef double* lane
        self.panels = <double*>self.allocate_zeros(padded_size, sizeof(double))
        for center in range(n_clusters):
            lane = self.panel_of(center - center % TABLE_CENTERS) + center % TABLE_CENTERS
            for feature in range(self.n_features):
                lane[feature * TABLE_CENTERS] = value_at(center_at(&matrix, center), feature)
        self.block_rows = round_up(
            clamp(MAX_TASK_WORK // padded_size, 1, min(64, self.n_rows)), TABLE_ROWS
        )
        self.wide_rows = self.allocate_scratch(self.block_rows * self.n_features, sizeof(double))
        return self.run(
            <Task>self.fill_block,
            ceil_div(self.n_rows, self.block_rows),
            <double>self.n_rows * (padded_size + 16 * n_clusters) * 4,
        )

    cdef inline double* panel_of(self, Py_ssize_t first_center) noexcept nogil:
        return self.panels + first_center * self.n_features

    cdef void fill_block(self, Py_ssize_t block, int thread) noexcept nogil:
        cdef Py_ssize_t n_features = self.n_features, first = block * self.block_rows
        cdef Py_ssize_t count = min(self.block_rows, self.n_rows - first)
        cdef double* rows = <double*>mine(self.wide_rows, thread)
        cdef double tile[TABLE_ROWS * TABLE_CENTERS]
        cdef Py_ssize_t r, panel, center, width, start
        cdef char* out
        for r in range(round_up(count, TABLE_ROWS)):
            widen_row(
                self.row(first + min(r, count - 1), thread), n_features, rows + r * n_features
            )
        if not is_usable(Row(rows, False), count * n_features):
            self.met_unusable_value = True
        for panel in range(ceil_div(self.out.n_features, TABLE_CENTERS)):
            center = panel * TABLE_CENTERS
            width = min(<Py_ssize_t>TABLE_CENTERS, self.out.n_features - center)
            start = 0
            while start < count:
                distance_tile(
                    rows + start * n_features, self.panel_of(center), n_features, self.squared, tile
                )
                for r in range(min(<Py_ssize_t>TABLE_ROWS, count - start)):
                    out = row_address(&self.out, first + start + r)
                    if self.out.single:
                        copy_distances(tile + r * TABLE_CENTERS, width, <float*>out + center)
                    else:
                        copy_distances(tile + r * TABLE_CENTERS, width, <double*>out + center)
                start += TABLE_ROWS


def distance_table(Rows rows not None, cnp.ndarray centers not None, bint squared):
    """Every row's distance to every centre, computed in float64, in the rows' float width."""
    cdef cnp.npy_intp[2] shape = [rows.matrix.n_rows, len(centers)]
    cdef cnp.ndarray out = cnp.PyArray_EMPTY(2, shape, cnp.PyArray_TYPE(rows.array), False)
    DistanceTable().fill(rows, centers, squared, out)
    return out
