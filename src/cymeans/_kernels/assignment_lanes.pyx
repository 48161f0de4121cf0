# Assignment for few features: lane tiles over all the centres, and one margin a row.

cdef enum:
    LANE_RUN_ROWS = 256  # scored before any result is stored, so that no tile waits for the last


@cython.final
cdef class LaneAssigner(ScreenedAssigner):
    cdef float* margins
    cdef float* losses
    cdef Scratch tiles
    cdef double* columns  # many centres on few features lie so close that near-ties are common
    cdef Scratch distances

    def __init__(self, Rows rows not None, Py_ssize_t n_clusters, bint keep_bounds, int tiers):
        self.setup(rows, n_clusters)
        if self.sparse:
            raise TypeError("lane tiles take dense rows")
        self.setup_screen(keep_bounds, False)
        self.setup_coarse(tiers, False, rows.bytes_to_keep)
        self.tiles = lane_tile_scratch(self)
        if self.n_features < PARTIAL_SUMS and n_clusters >= PANEL:
            self.distances = self.allocate_scratch(n_clusters + DLANES, sizeof(double))
            self.columns = <double*>self.allocate(
                (n_clusters + DLANES) * self.n_features, sizeof(double)
            )
        if keep_bounds:
            self.margins = <float*>self.allocate(self.n_rows + LANES, sizeof(float))
            memset(self.margins + self.n_rows, 0, LANES * sizeof(float))
            self.losses = <float*>self.allocate_zeros(n_clusters + LOOKUP_SIZE, sizeof(float))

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
        cdef Py_ssize_t i, size, start = 0, n_left = 0
        cdef float labels[LANE_RUN_ROWS]
        cdef float margins[LANE_RUN_ROWS]
        for i in range(2 * LANE_TILE_ROWS if count else 0):
            due[count + i] = due[count - 1]
        while start < count:
            size = min(<Py_ssize_t>LANE_RUN_ROWS, count - start)
            self.screen_run(first, due + start, count - start, tier, labels, margins, thread)
            scatter_results(
                due + start,
                size,
                labels,
                margins,
                self.label_of + first,
                self.margins + first if self.margins else NULL,
            )
            n_left += list_doubtful(due + start, size, margins, due + n_left)
            start += size
        return n_left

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
        """Write the results for the first rows of a list, in its order."""
        cdef Py_ssize_t at = 0
        cdef LaneTile tile
        place_lane_tile(&tile, mine(self.tiles, thread), self.n_features)
        while at < min(<Py_ssize_t>LANE_RUN_ROWS, count):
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


cdef void scatter_results(
    const int* offsets,
    Py_ssize_t count,
    const float* labels,
    const float* margins,
    int* row_labels,
    float* row_margins,
) noexcept nogil:
    """Past `count`, the list and its results repeat the last row."""
    cdef Py_ssize_t at[STEPS_AT_ONCE]
    cdef Py_ssize_t step, i
    for step in range(ceil_div(count, STEPS_AT_ONCE)):
        for i in range(STEPS_AT_ONCE):
            at[i] = offsets[step * STEPS_AT_ONCE + i]
        for i in range(STEPS_AT_ONCE):
            row_labels[at[i]] = <int>labels[step * STEPS_AT_ONCE + i]
        for i in range(STEPS_AT_ONCE if row_margins else 0):
            row_margins[at[i]] = margins[step * STEPS_AT_ONCE + i]


cdef Py_ssize_t list_doubtful(
    const int* offsets, Py_ssize_t count, const float* margins, int* out
) noexcept nogil:
    cdef Py_ssize_t v, i, n_listed = 0
    cdef unsigned lanes
    for v in range(ceil_div(count, LANES)):
        lanes = vec_less(vec_splat(0), vec_load(margins + v * LANES)) ^ ALL_LANES
        while lanes:
            i = v * LANES + first_lane(lanes)
            lanes &= lanes - 1
            if i < count:
                out[n_listed] = offsets[i]
                n_listed += 1
    return n_listed


cdef inline vec lesser(bint coarse, vec a, vec b) noexcept nogil:
    return ints_min(a, b) if coarse else vec_min(a, b)


cdef inline vec as_scores(bint coarse, const Screen* screen, vec sums) noexcept nogil:
    return vec_mul(ints_to_floats(sums), vec_splat(2 * screen.squared_step)) if coarse else sums


cdef struct Ranking:  # for each lane
    vec best
    vec second
    vec winner


cdef inline void rank(bint coarse, Ranking* ranking, vec score, vec number) noexcept nogil:
    if coarse:
        ranking.winner = ints_if_less(score, ranking.best, number, ranking.winner)
        ranking.second = ints_min(ranking.second, ints_max(ranking.best, score))
    else:
        ranking.winner = vec_if_less(score, ranking.best, number, ranking.winner)
        ranking.second = vec_min(ranking.second, vec_max(ranking.best, score))
    ranking.best = lesser(coarse, ranking.best, score)


cdef inline void find_nearest(
    bint coarse,
    const Screen* screen,
    const LaneTile* tile,
    Py_ssize_t n_clusters,
    float* labels,
    float* margins,
) noexcept nogil:
    """Write each row's best-scoring centre and its margin, which is positive if that is certain.

    Centres form a grid of steps by places in a step, and only the least of each line is ranked.
    That is enough, since the runner-up is in another step than the best or in another place.
    """
    cdef vec scores[LANE_TILE_CENTERS * LANE_TILE_VECS]
    cdef vec least_in_place[LANE_TILE_CENTERS * LANE_TILE_VECS]
    cdef Ranking steps[LANE_TILE_VECS]
    cdef Ranking places
    cdef vec least, upper, lower, first = vec_splat(0)
    cdef vec worst = ints_splat(INT_MAX) if coarse else vec_splat(REMOTE_SCORE)
    cdef Py_ssize_t step, c, v
    for v in range(LANE_TILE_VECS):
        steps[v] = Ranking(worst, worst, first)
    for c in range(LANE_TILE_CENTERS * LANE_TILE_VECS):
        least_in_place[c] = worst
    for step in range(ceil_div(n_clusters, LANE_TILE_CENTERS)):
        score_lane_tile(coarse, screen, tile.columns, step * LANE_TILE_CENTERS, scores)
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
        upper = distance_at_most(screen, as_scores(coarse, screen, places.best), tile.norms[v])
        lower = distance_at_least(screen, as_scores(coarse, screen, places.second), tile.norms[v])
        vec_store(margins + v * LANES, lowered(lower, upper))
        vec_store(labels + v * LANES, vec_add(steps[v].winner, places.winner))
