# Each row's mean distance to its own cluster and to the nearest other, from every pair of rows.
#
# Rows are sorted by cluster and cut into blocks, and each pair of blocks is measured once. Pairs
# whose numbers have the same sum share no block, so they run together. Taking those sums in order
# shows every row the others in order, so it needs one running total, not one for each cluster.

cdef enum:
    PAIR_BLOCK_BYTES = 300_000  # two blocks stay in the second-level cache
    MOST_PAIR_BLOCK_ROWS = 256
    LEAST_PAIR_BLOCKS = 12  # or most rounds would have too few pairs to share among threads
    ROOT_WORK = 24


cdef inline double total_of(const double* values, Py_ssize_t count) noexcept nogil:
    cdef dvec total = dvec_splat(0)
    while count > DLANES:
        total = dvec_add(total, dvec_load(values))
        values += DLANES
        count -= DLANES
    return dvec_total(dvec_add(total, dvec_load_first(values, count)))


@cython.final
cdef class PairDistances(Kernel):
    cdef const Py_ssize_t* order
    cdef int* cluster_of  # like all of these, by place in `order`
    cdef Py_ssize_t* cluster_starts
    cdef double* panels
    cdef double* running  # the distances so far to the cluster that a row is being shown
    cdef double* own
    cdef double* nearest
    cdef Scratch strips  # TABLE_ROWS rows against a block
    cdef Py_ssize_t block_rows
    cdef Py_ssize_t low_block  # of the round's first pair
    cdef Py_ssize_t high_block

    def __init__(self, Rows rows not None, cnp.ndarray order, cnp.ndarray labels):
        self.attach(rows)
        if self.sparse or len(order) != self.n_rows:
            raise TypeError("pairs are measured among all the rows of a dense matrix")
        self.order = rows.indices_of(order)
        cdef const int* label_of = rows.labels_of(labels)
        self.cluster_of = <int*>self.allocate(self.n_rows, sizeof(int))
        self.cluster_starts = <Py_ssize_t*>self.allocate(self.n_rows + 1, sizeof(Py_ssize_t))
        cdef Py_ssize_t place, n_clusters = 0, n_slots = round_up(self.n_rows, TABLE_CENTERS)
        for place in range(self.n_rows):
            if not place or label_of[self.order[place]] != label_of[self.order[place - 1]]:
                self.cluster_starts[n_clusters] = place
                n_clusters += 1
            self.cluster_of[place] = n_clusters - 1
        self.cluster_starts[n_clusters] = self.n_rows

        self.block_rows = 16 * clamp(
            min(PAIR_BLOCK_BYTES // (8 * self.n_features), self.n_rows // LEAST_PAIR_BLOCKS) // 16,
            1,
            MOST_PAIR_BLOCK_ROWS // 16,
        )
        self.strips = self.allocate_scratch(TABLE_ROWS * self.block_rows, sizeof(double))
        self.running = <double*>self.allocate_zeros(self.n_rows, sizeof(double))
        self.panels = <double*>self.allocate_zeros(n_slots * self.n_features, sizeof(double))
        self.run(<Task>self.pack_panel, n_slots // TABLE_CENTERS, 64.0 * n_slots * self.n_features)

    cdef int measure(self, cnp.ndarray own, cnp.ndarray nearest) except -1:
        self.own = <double*>vector_of(own, cnp.NPY_DOUBLE, self.n_rows)
        self.nearest = <double*>vector_of(nearest, cnp.NPY_DOUBLE, self.n_rows)
        cdef Py_ssize_t total, n_pairs, n_blocks = ceil_div(self.n_rows, self.block_rows)
        cdef double pair_work = (ROOT_WORK + 3.0 * self.n_features) * self.block_rows**2
        for total in range(2 * n_blocks - 1):
            self.high_block = min(total, n_blocks - 1)
            self.low_block = total - self.high_block
            n_pairs = (self.high_block - self.low_block) // 2 + 1
            self.run(<Task>self.measure_pair, n_pairs, n_pairs * pair_work)
            PyErr_CheckSignals()
        return 0

    cdef inline double* values_at(self, size_t place) noexcept nogil:
        cdef size_t lane = place % TABLE_CENTERS
        return self.panels + (place - lane) * self.n_features + lane

    cdef void pack_panel(self, Py_ssize_t panel, int thread) noexcept nogil:
        cdef Py_ssize_t place, feature, first = panel * TABLE_CENTERS
        cdef Row row
        for place in range(first, min(first + TABLE_CENTERS, self.n_rows)):
            row = self.row(self.order[place], thread)
            if not are_usable(row, self.n_features):
                self.met_unusable_value = True
            for feature in range(self.n_features):
                self.values_at(place)[feature * TABLE_CENTERS] = value_at(row, feature)

    cdef void measure_pair(self, Py_ssize_t pair, int thread) noexcept nogil:
        cdef Py_ssize_t first = (self.low_block + pair) * self.block_rows
        cdef Py_ssize_t others = (self.high_block - pair) * self.block_rows
        cdef Py_ssize_t stop = min(first + self.block_rows, self.n_rows)
        cdef Py_ssize_t count = min(self.block_rows, self.n_rows - others)
        cdef Py_ssize_t r, panel, place = first, width = self.block_rows
        cdef double* strip = <double*>mine(self.strips, thread)
        while place < stop:
            for panel in range(ceil_div(count, TABLE_CENTERS)):
                distance_tile(
                    self.values_at(place),
                    1,
                    TABLE_CENTERS,
                    self.values_at(others + panel * TABLE_CENTERS),
                    self.n_features,
                    False,
                    strip + panel * TABLE_CENTERS,
                    width,
                )
            for r in range(min(<Py_ssize_t>TABLE_ROWS, stop - place)):
                self.show_block_to_row(place + r, others, count, strip + r * width)
                if others != first:
                    self.show_row_to_block(place + r, others, count, strip + r * width)
            place += TABLE_ROWS

    cdef inline void show_block_to_row(
        self, Py_ssize_t place, Py_ssize_t first, Py_ssize_t count, const double* distances
    ) noexcept nogil:
        cdef Py_ssize_t end, stop, start = first
        while start < first + count:
            end = self.cluster_starts[self.cluster_of[start] + 1]
            stop = min(end, first + count)
            self.running[place] += total_of(distances + start - first, stop - start)
            if stop == end:
                self.close_cluster(place, self.cluster_of[start])
            start = stop

    cdef inline void show_row_to_block(
        self, Py_ssize_t place, Py_ssize_t first, Py_ssize_t count, const double* distances
    ) noexcept nogil:
        cdef double* running = self.running + first
        cdef int cluster = self.cluster_of[place]
        cdef Py_ssize_t i
        for i in range(count):
            running[i] += distances[i]
        if place + 1 == self.cluster_starts[cluster + 1]:
            for i in range(count):
                self.close_cluster(first + i, cluster)

    cdef inline void close_cluster(self, Py_ssize_t place, int cluster) noexcept nogil:
        cdef Py_ssize_t size = self.cluster_starts[cluster + 1] - self.cluster_starts[cluster]
        if cluster == self.cluster_of[place]:
            self.own[place] = self.running[place] / max(1, size - 1)
        else:
            self.nearest[place] = min(self.nearest[place], self.running[place] / size)
        self.running[place] = 0


def mean_distances(rows, cnp.ndarray order not None, cnp.ndarray labels not None):
    """(own, nearest) for the rows as listed in `order`, which sorts them by label."""
    own, nearest = new_vector(len(order), cnp.NPY_DOUBLE), new_vector(len(order), cnp.NPY_DOUBLE)
    nearest.fill(INFINITY)
    PairDistances(rows, order, labels).measure(own, nearest)
    return own, nearest
