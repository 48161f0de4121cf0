# Assignment for few features: lane tiles over all the centres, and one margin a row.


@cython.final
cdef class LaneAssigner(ScreenedAssigner):
    cdef float* margins
    cdef float* losses
    cdef Scratch tiles

    def __init__(self, Rows rows not None, Py_ssize_t n_clusters, bint keep_bounds):
        self.setup(rows, n_clusters)
        if self.sparse:
            raise TypeError("lane tiles take dense rows")
        self.setup_screen(keep_bounds, False)
        self.tiles = lane_tile_scratch(self)
        if keep_bounds:
            self.margins = <float*>self.allocate(self.n_rows + LANES, sizeof(float))
            memset(self.margins + self.n_rows, 0, LANES * sizeof(float))
            self.losses = <float*>self.allocate_zeros(n_clusters + LOOKUP_SIZE, sizeof(float))

    cdef Py_ssize_t whole_tiles(self, Py_ssize_t count) noexcept nogil:
        return round_up(count, LANE_TILE_ROWS)

    cdef void forget_bounds(self, Py_ssize_t row) noexcept nogil:
        if self.has_bounds:
            self.margins[row] = 0

    cdef void summarise_drifts(self) noexcept nogil:
        find_margin_losses(self.drifts, self.n_clusters, self.losses)

    cdef void assign_range(self, Py_ssize_t first, Py_ssize_t count, int thread) noexcept nogil:
        cdef int* due = <int*>mine(self.due_lists, thread)
        cdef Py_ssize_t i, start = 0, n_due = count
        cdef LaneTile tile
        cdef float labels[LANE_TILE_ROWS]
        cdef float margins[LANE_TILE_ROWS]
        if self.has_bounds:
            n_due = spend_margins(
                self.margins + first,
                self.label_of + first,
                count,
                self.losses,
                self.n_clusters,
                due,
            )
        else:
            for i in range(count):
                due[i] = i
        place_lane_tile(&tile, mine(self.tiles, thread), self.n_features)
        while start < n_due:
            load_lane_tile(
                &tile, &self.screen, &self.rows.matrix, first, due + start, n_due - start
            )
            find_nearest_in_lanes(&self.screen, &tile, self.n_clusters, labels, margins)
            for i in range(min(<Py_ssize_t>LANE_TILE_ROWS, n_due - start)):
                self.record(first + due[start + i], <int>labels[i], margins[i], thread)
            start += LANE_TILE_ROWS

    cdef inline void record(
        self, Py_ssize_t row, int label, float margin, int thread
    ) noexcept nogil:
        if margin > 0:
            self.label_of[row] = label
        else:
            self.assign_exactly(row, thread)
        if self.margins:
            self.margins[row] = margin


cdef void find_nearest_in_lanes(
    const Screen* screen, const LaneTile* tile, Py_ssize_t n_clusters, float* labels, float* margins
) noexcept nogil:
    """Write each row's best-scoring centre and its margin, which is positive if that is certain."""
    cdef vec scores[LANE_TILE_CENTERS * LANE_TILE_VECS]
    cdef vec best[LANE_TILE_VECS]
    cdef vec second[LANE_TILE_VECS]
    cdef vec winner[LANE_TILE_VECS]
    cdef vec score, upper, margin, center = vec_splat(0)
    cdef Py_ssize_t step, c, v
    for v in range(LANE_TILE_VECS):
        best[v] = second[v] = vec_splat(REMOTE_SCORE)
        winner[v] = center
    for step in range(ceil_div(n_clusters, LANE_TILE_CENTERS)):
        score_lane_tile(screen, tile.columns, step * LANE_TILE_CENTERS, scores)
        for c in range(LANE_TILE_CENTERS):
            for v in range(LANE_TILE_VECS):
                score = scores[c * LANE_TILE_VECS + v]
                winner[v] = vec_if_less(score, best[v], center, winner[v])
                second[v] = vec_min(second[v], vec_max(best[v], score))
                best[v] = vec_min(best[v], score)
            center = vec_add(center, vec_splat(1))
    for v in range(LANE_TILE_VECS):
        upper = at_most(screen, best[v], tile.norms[v])
        margin = lowered(vec_sqrt(at_least(screen, second[v], tile.norms[v])), vec_sqrt(upper))
        margin = if_trusted(screen, vec_add(upper, tile.norms[v]), margin, vec_splat(0))
        vec_store(margins + v * LANES, margin)
        vec_store(labels + v * LANES, winner[v])
