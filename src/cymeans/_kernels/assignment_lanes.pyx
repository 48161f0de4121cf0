# Assignment for few features: lane tiles over all the centres, and one margin a row.


@cython.final
cdef class LaneAssigner(ScreenedAssigner):
    cdef float* margins
    cdef float* losses
    cdef Scratch tiles

    def __init__(self, Rows rows not None, Py_ssize_t n_clusters, bint keep_bounds, int tiers):
        self.setup(rows, n_clusters)
        if self.sparse:
            raise TypeError("lane tiles take dense rows")
        self.setup_screen(keep_bounds, False)
        self.setup_coarse(tiers, False, rows.bytes_to_keep)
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

    cdef Py_ssize_t list_due(self, Py_ssize_t first, Py_ssize_t count, int* due) noexcept nogil:
        return spend_margins(
            self.margins + first, self.label_of + first, count, self.losses, self.n_clusters, due
        )

    cdef Py_ssize_t screen_rows(
        self, Py_ssize_t first, int* due, Py_ssize_t count, Tier tier, bint has_bounds, int thread
    ) noexcept nogil:
        cdef Py_ssize_t i, start = 0, n_left = 0
        cdef int offset
        cdef LaneTile tile
        cdef float labels[LANE_TILE_ROWS]
        cdef float margins[LANE_TILE_ROWS]
        cdef int* row_labels = self.label_of + first
        cdef float* row_margins = self.margins + first if self.margins else NULL
        if not count:
            return 0
        for i in range(2 * LANE_TILE_ROWS):
            due[count + i] = due[count - 1]
        place_lane_tile(&tile, mine(self.tiles, thread), self.n_features)
        while start < count:
            if tier == KEPT:
                load_kept_lane_tile(&tile, &self.coarse, first, due + start)
            elif tier == ROUNDED:
                load_rounded_lane_tile(&tile, &self.coarse, self, first, due + start, thread)
            else:
                load_lane_tile(
                    &tile, &self.screen, &self.rows.matrix, first, due + start, count - start
                )
            if tier == FINE:
                find_nearest(False, &self.screen, &tile, self.n_clusters, labels, margins)
            else:
                find_nearest(True, &self.coarse.screen, &tile, self.n_clusters, labels, margins)
            for i in range(min(<Py_ssize_t>LANE_TILE_ROWS, count - start)):
                offset = due[start + i]
                row_labels[offset] = <int>labels[i]
                if row_margins:
                    row_margins[offset] = margins[i]
                if not margins[i] > 0:
                    due[n_left] = offset
                    n_left += 1
            start += LANE_TILE_ROWS
        return n_left


cdef inline vec as_scores(bint coarse, const Screen* screen, vec sums) noexcept nogil:
    return vec_mul(ints_to_floats(sums), vec_splat(2 * screen.squared_step)) if coarse else sums


cdef inline void find_nearest(
    bint coarse,
    const Screen* screen,
    const LaneTile* tile,
    Py_ssize_t n_clusters,
    float* labels,
    float* margins,
) noexcept nogil:
    """Write each row's best-scoring centre and its margin, which is positive if that is certain."""
    cdef vec scores[LANE_TILE_CENTERS * LANE_TILE_VECS]
    cdef vec best[LANE_TILE_VECS]
    cdef vec second[LANE_TILE_VECS]
    cdef vec winner[LANE_TILE_VECS]
    cdef vec score, upper, lower, center = vec_splat(0)
    cdef Py_ssize_t step, c, v
    for v in range(LANE_TILE_VECS):
        best[v] = second[v] = ints_splat(INT_MAX) if coarse else vec_splat(REMOTE_SCORE)
        winner[v] = center
    for step in range(ceil_div(n_clusters, LANE_TILE_CENTERS)):
        score_lane_tile(coarse, screen, tile.columns, step * LANE_TILE_CENTERS, scores)
        for c in range(LANE_TILE_CENTERS):
            for v in range(LANE_TILE_VECS):
                score = scores[c * LANE_TILE_VECS + v]
                if coarse:
                    winner[v] = ints_if_less(score, best[v], center, winner[v])
                    second[v] = ints_min(second[v], ints_max(best[v], score))
                    best[v] = ints_min(best[v], score)
                else:
                    winner[v] = vec_if_less(score, best[v], center, winner[v])
                    second[v] = vec_min(second[v], vec_max(best[v], score))
                    best[v] = vec_min(best[v], score)
            center = vec_add(center, vec_splat(1))
    for v in range(LANE_TILE_VECS):
        upper = distance_at_most(screen, as_scores(coarse, screen, best[v]), tile.norms[v])
        lower = distance_at_least(screen, as_scores(coarse, screen, second[v]), tile.norms[v])
        vec_store(margins + v * LANES, lowered(lower, upper))
        vec_store(labels + v * LANES, winner[v])
