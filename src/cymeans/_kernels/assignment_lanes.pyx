# Assignment for few features: lane tiles over all the centres.


@cython.final
cdef class LaneAssigner(MarginAssigner):
    cdef Scratch tiles
    cdef double* columns  # many centres on few features lie so close that near-ties are common
    cdef Scratch distances

    def __init__(self, Rows rows not None, Py_ssize_t n_clusters, bint keep_bounds, int tiers):
        self.setup_margins(rows, n_clusters, keep_bounds, tiers, LANE_TILE)
        self.tiles = lane_tile_scratch(self)
        if self.n_features < PARTIAL_SUMS and n_clusters >= PANEL:
            self.distances = self.allocate_scratch(n_clusters + DLANES, sizeof(double))
            self.columns = <double*>self.allocate(
                (n_clusters + DLANES) * self.n_features, sizeof(double)
            )

    cdef int assign_rows(self) except -1:
        cdef Py_ssize_t feature, slot, n_slots = round_up(self.n_clusters, DLANES)
        for feature in range(self.n_features if self.columns else 0):
            for slot in range(n_slots):
                self.columns[feature * n_slots + slot] = (
                    value_at(center_at(&self.centers, slot), feature)
                    if slot < self.n_clusters
                    else INFINITY
                )
        return ScreenedAssigner.assign_rows(self)

    cdef int find_nearest_exactly(self, const AnyRow* row, int thread) noexcept nogil:
        if not self.columns:
            return nearest_center(row, &self.centers)
        return nearest_in_columns(
            row.dense,
            self.columns,
            self.n_features,
            round_up(self.n_clusters, DLANES),
            <double*>mine(self.distances, thread),
        )

    cdef void screen_run(
        self,
        Py_ssize_t first,
        const int* due,
        Py_ssize_t count,
        Tier tier,
        float* labels,
        float* margins,
        int thread,
    ) noexcept nogil:
        cdef Py_ssize_t at = 0
        cdef LaneTile tile
        place_lane_tile(&tile, mine(self.tiles, thread), self.n_features)
        while at < min(<Py_ssize_t>RUN_ROWS, count):
            if tier == KEPT:
                load_kept_lane_tile(&tile, &self.coarse, first, due + at)
            elif tier == ROUNDED:
                load_rounded_lane_tile(&tile, &self.coarse, self, first, due + at, thread)
            else:
                load_lane_tile(&tile, &self.screen, &self.rows.matrix, first, due + at, count - at)
            if tier == FINE:
                find_nearest(False, &self.screen, &tile, self.n_clusters, labels + at, margins + at)
            else:
                find_nearest(
                    True, &self.coarse.screen, &tile, self.n_clusters, labels + at, margins + at
                )
            at += LANE_TILE_ROWS


cdef inline void find_nearest(
    bint coarse,
    const Screen* screen,
    const LaneTile* tile,
    Py_ssize_t n_clusters,
    float* labels,
    float* margins,
) noexcept nogil:
    """Write each row's best-scoring centre and its margin.

    Centres form a grid of steps by places in a step, and only the least of each line is ranked.
    That is enough, since the runner-up is in another step than the best or in another place.
    """
    cdef vec scores[LANE_TILE_CENTERS * LANE_TILE_VECS]
    cdef vec least_in_place[LANE_TILE_CENTERS * LANE_TILE_VECS]
    cdef Ranking steps[LANE_TILE_VECS]
    cdef Ranking places
    cdef vec least, first = vec_splat(0)
    cdef vec worst = ints_splat(INT_MAX) if coarse else vec_splat(REMOTE_SCORE)
    cdef Py_ssize_t step, slot, c, v
    for v in range(LANE_TILE_VECS):
        steps[v] = Ranking(worst, worst, first)
    for c in range(LANE_TILE_CENTERS * LANE_TILE_VECS):
        least_in_place[c] = worst
    for step in range(ceil_div(n_clusters, LANE_TILE_CENTERS)):
        slot = step * LANE_TILE_CENTERS
        if n_clusters - slot > LANE_TILE_CENTERS // 2:
            score_lane_tile(coarse, LANE_TILE_CENTERS, screen, tile.columns, slot, scores)
        else:
            score_lane_tile(coarse, LANE_TILE_CENTERS // 2, screen, tile.columns, slot, scores)
        for c in range(LANE_TILE_CENTERS * LANE_TILE_VECS):
            least_in_place[c] = lesser(coarse, least_in_place[c], scores[c])
        for v in range(LANE_TILE_VECS):
            least = scores[v]
            for c in range(1, LANE_TILE_CENTERS):
                least = lesser(coarse, least, scores[c * LANE_TILE_VECS + v])
            rank(coarse, steps + v, least, first)
        first = vec_add(first, vec_splat(LANE_TILE_CENTERS))
    for v in range(LANE_TILE_VECS):
        places = Ranking(least_in_place[v], steps[v].second, vec_splat(0))
        for c in range(1, LANE_TILE_CENTERS):
            rank(coarse, &places, least_in_place[c * LANE_TILE_VECS + v], vec_splat(c))
        vec_store(margins + v * LANES, margin_of(coarse, screen, places, tile.norms[v]))
        vec_store(labels + v * LANES, vec_add(steps[v].winner, places.winner))
