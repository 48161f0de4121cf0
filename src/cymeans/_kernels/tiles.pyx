# The two register tiles that compute the screen's scores, and the row layout that each reads.
#
# A lane tile has rows in the lanes, so the best centre is a vertical minimum: it suits few
# features. A panel tile has centres in the lanes, so any rows can meet any panel.

cdef enum:
    LANE_TILE_ROWS = LANE_TILE_VECS * LANES
    LANE_TILE_CENTERS = 4


cdef struct LaneTile:
    float* columns  # [feature][LANE_TILE_ROWS]
    char* spare  # LANES rows, for rows that are gathered or rounded
    vec norms[LANE_TILE_VECS]


cdef inline vec multiply_add(bint coarse, vec a, vec b, vec c) noexcept nogil:
    """`coarse` is a constant wherever this is inlined, and so costs nothing."""
    return pairs_muladd(a, b, c) if coarse else vec_muladd(a, b, c)


cdef Scratch lane_tile_scratch(Kernel owner) except *:
    cdef Py_ssize_t size = LANE_TILE_ROWS * sizeof(float)
    size += LANES * (sizeof(double) if owner.rows.matrix.gathered else sizeof(float))
    return owner.allocate_scratch(round_up(owner.n_features, LANES), size)


cdef inline void place_lane_tile(
    LaneTile* tile, void* scratch, Py_ssize_t n_features
) noexcept nogil:
    tile.columns = <float*>scratch
    tile.spare = <char*>(tile.columns + round_up(n_features, LANES) * LANE_TILE_ROWS)


cdef inline vec transpose_features(
    const Screen* screen, const real** rows, Py_ssize_t first, int count, float* columns, vec norms
) noexcept nogil:
    cdef vec square[LANES]
    cdef Py_ssize_t i
    for i in range(LANES):
        square[i] = screened(screen, rows[i], first, count)
    return store_columns(False, square, count, columns + first * LANE_TILE_ROWS, norms)


cdef inline vec store_columns(
    bint coarse, vec* square, int count, float* columns, vec norms
) noexcept nogil:
    cdef Py_ssize_t i
    vec_transpose(square)
    for i in range(LANES):
        if i < count:
            vec_store(columns + i * LANE_TILE_ROWS, square[i])
            norms = multiply_add(coarse, square[i], square[i], norms)
    return norms


cdef inline vec transpose_rows(
    const Screen* frame, const real** rows, float* columns
) noexcept nogil:
    """Store LANES rows as columns and return their squared norms."""
    cdef Screen screen = frame[0]  # a copy that the stores cannot alias
    cdef vec norms = vec_splat(0)
    cdef Py_ssize_t step, whole = screen.n_features // LANES
    cdef int rest = screen.n_features % LANES
    for step in range(whole):
        norms = transpose_features(&screen, rows, step * LANES, LANES, columns, norms)
    if rest:
        norms = transpose_features(&screen, rows, whole * LANES, rest, columns, norms)
    return norms


cdef void load_lane_tile(
    LaneTile* tile,
    const Screen* screen,
    const Matrix* matrix,
    Py_ssize_t first,
    const int* offsets,
    Py_ssize_t n_listed,
) noexcept nogil:
    """Fill the tile with the first rows of a list; past its end, with copies of listed rows."""
    cdef const void* rows[LANES]
    cdef Py_ssize_t v, i, start, row_bytes = matrix.n_features * sizeof(double)
    for v in range(LANE_TILE_VECS):
        start = v * LANES
        for i in range(LANES):
            rows[i] = row_at(
                matrix, first + offsets[min(start + i, n_listed - 1)], tile.spare + i * row_bytes
            ).values
        for i in range(start + LANE_TILE_ROWS, min(start + LANE_TILE_ROWS + LANES, n_listed)):
            prefetch_row(matrix, first + offsets[i])
        if reads_as_single(matrix):
            tile.norms[v] = transpose_rows(screen, <const float**>rows, tile.columns + start)
        else:
            tile.norms[v] = transpose_rows(screen, <const double**>rows, tile.columns + start)


cdef inline vec transpose_words(
    const Screen* screen, const float** rows, const float** upcoming, float* columns
) noexcept nogil:
    """transpose_rows for rounded rows. It reads whole vectors, past their ends."""
    cdef vec square[LANES]
    cdef vec norms = vec_splat(0)
    cdef Py_ssize_t i, at = 0, n_words = screen.n_features
    while at < n_words:
        for i in range(LANES):
            square[i] = vec_load(rows[i] + at)
        if upcoming and at % LINE_FLOATS == 0:
            for i in range(LANES):
                prefetch(upcoming[i] + at)
        norms = store_columns(True, square, n_words - at, columns + at * LANE_TILE_ROWS, norms)
        at += LANES
    return coarse_norms(screen, ints_to_floats(norms))


cdef void load_kept_lane_tile(
    LaneTile* tile, const Coarse* coarse, Py_ssize_t first, const int* offsets
) noexcept nogil:
    """The list must go on for two tiles, if only with copies of listed rows."""
    cdef const float* rows[LANES]
    cdef const float* upcoming[LANES]
    cdef const float* words = kept_row(coarse, first)
    cdef Py_ssize_t v, i, stride = coarse.kept.n_features
    for v in range(LANE_TILE_VECS):
        for i in range(LANES):
            rows[i] = words + offsets[v * LANES + i] * stride
        if stride <= LINE_FLOATS // 2:  # close enough together for the hardware to prefetch
            tile.norms[v] = transpose_words(&coarse.screen, rows, NULL, tile.columns + v * LANES)
            continue
        for i in range(LANES):
            upcoming[i] = words + offsets[LANE_TILE_ROWS + v * LANES + i] * stride
        tile.norms[v] = transpose_words(&coarse.screen, rows, upcoming, tile.columns + v * LANES)


cdef void load_rounded_lane_tile(
    LaneTile* tile, const Coarse* coarse, Kernel owner, Py_ssize_t first, const int* offsets,
    int thread
) noexcept nogil:
    """load_kept_lane_tile for the rows that are not kept."""
    cdef float* rows[LANES]
    cdef Py_ssize_t v, i, stride = round_up(coarse.kept.n_features, LANES // 2)
    for v in range(LANE_TILE_VECS):
        for i in range(LANES):
            rows[i] = <float*>tile.spare + i * stride
            round_row(coarse, owner.row(first + offsets[v * LANES + i], thread), rows[i])
            prefetch_row(&owner.rows.matrix, first + offsets[LANE_TILE_ROWS + v * LANES + i])
        tile.norms[v] = transpose_words(
            &coarse.screen, <const float**>rows, NULL, tile.columns + v * LANES
        )


cdef inline void score_lane_tile(
    bint coarse, const Screen* screen, const float* columns, Py_ssize_t slot, vec* scores
) noexcept nogil:
    """scores[c * LANE_TILE_VECS + v]: row vector v against the centre in slot + c.

    Coarse scores are whole numbers: half the score, in squared steps.
    """
    cdef const float* centers = slot_values(screen, slot)
    cdef Py_ssize_t feature, c, v
    for c in range(LANE_TILE_CENTERS):
        for v in range(LANE_TILE_VECS):
            scores[c * LANE_TILE_VECS + v] = (
                ints_splat(screen.half_norms[slot + c])
                if coarse
                else vec_splat(screen.center_norms[slot + c])
            )
    for feature in range(screen.n_features):
        for c in range(LANE_TILE_CENTERS):
            for v in range(LANE_TILE_VECS):
                scores[c * LANE_TILE_VECS + v] = multiply_add(
                    coarse,
                    vec_load(columns + feature * LANE_TILE_ROWS + v * LANES),
                    vec_splat(centers[feature * PANEL + c]),
                    scores[c * LANE_TILE_VECS + v],
                )


cdef inline Screened screen_values(
    const Screen* frame, const real* row, Py_ssize_t slot, float* out
) noexcept nogil:
    cdef Screen screen = frame[0]  # a copy that the stores cannot alias
    cdef const float* center = screen.centers + slot * screen.width
    cdef Py_ssize_t at = 0
    cdef vec values, norms = vec_splat(0), products = vec_splat(0)
    while at < screen.n_features:
        if at + LANES <= screen.n_features:
            values = screened(&screen, row, at, LANES)
        else:
            values = screened(&screen, row, at, screen.n_features - at)
        vec_store(out + at, values)
        norms = vec_muladd(values, values, norms)
        products = vec_muladd(values, vec_load(center + at), products)
        at += LANES
    return Screened(vec_total(norms), vec_total(products) + screen.center_norms[slot])


cdef inline Screened screen_row(
    const Screen* screen, Row row, Py_ssize_t slot, float* out
) noexcept nogil:
    """Store a row for the panel tile, in whole vectors, scoring it against one slot on the way."""
    if row.single:
        return screen_values(screen, <const float*>row.values, slot, out)
    return screen_values(screen, <const double*>row.values, slot, out)


cdef struct Upcoming:
    # Rows of the input to fetch during a tile, which hides the wait for memory behind arithmetic.
    const char* rows[PANEL_TILE_ROWS]
    Py_ssize_t item_size  # their bytes for each feature of the tile; 0 for no rows
    Py_ssize_t per_line  # the features of the tile for each of their cache lines


cdef void score_panel_tile(
    const Screen* screen, const float** rows, Py_ssize_t panel, const Upcoming* upcoming, float* out
) noexcept nogil:
    """out[r * PANEL + lane]: PANEL_TILE_ROWS rows against the centres of one panel."""
    if screen.half_norms:
        sum_panel_tile(True, PANEL_TILE_ROWS, screen, rows, panel, upcoming, out)
    else:
        sum_panel_tile(False, PANEL_TILE_ROWS, screen, rows, panel, upcoming, out)


cdef void score_panel_row(
    const Screen* screen, const float* row, Py_ssize_t panel, float* out
) noexcept nogil:
    cdef Upcoming none
    none.item_size = 0
    if screen.half_norms:
        sum_panel_tile(True, 1, screen, &row, panel, &none, out)
    else:
        sum_panel_tile(False, 1, screen, &row, panel, &none, out)


cdef inline void sum_panel_tile(
    bint coarse,
    int n_rows,
    const Screen* screen,
    const float** rows,
    Py_ssize_t panel,
    const Upcoming* upcoming,
    float* out,
) noexcept nogil:
    cdef const float* centers = slot_values(screen, panel * PANEL)
    cdef const float* norms = screen.center_norms + panel * PANEL
    cdef vec sums[PANEL_TILE_ROWS][PANEL_VECS * FEATURE_RUN]
    cdef vec scores
    cdef Py_ssize_t r, v, stop, feature = 0, n_features = screen.n_features
    # Rounding is least if the sums start from the norms or are split into runs; one is enough.
    cdef bint norms_first = FEATURE_RUN == 1 and not coarse
    for r in range(n_rows):
        for v in range(PANEL_VECS * FEATURE_RUN):
            sums[r][v] = vec_load(norms + v * LANES) if norms_first else vec_splat(0)
    while feature < n_features:
        stop = n_features
        if upcoming.item_size:
            stop = min(stop, feature + upcoming.per_line)
            for r in range(n_rows):
                prefetch(upcoming.rows[r] + (stop - 1) * upcoming.item_size)
        while feature < stop:
            for r in range(n_rows):
                for v in range(PANEL_VECS * FEATURE_RUN):
                    sums[r][v] = multiply_add(
                        coarse,
                        vec_splat_run(rows[r] + feature),
                        vec_load(centers + feature * PANEL + v * LANES),
                        sums[r][v],
                    )
            feature += FEATURE_RUN
    cdef vec factor = vec_splat(2 * screen.squared_step)
    for r in range(n_rows):
        for v in range(PANEL_VECS * FEATURE_RUN * coarse):
            sums[r][v] = ints_to_floats(sums[r][v])
        for v in range(PANEL_VECS):
            scores = vec_join_runs(&sums[r][v * FEATURE_RUN])
            if coarse:
                scores = vec_muladd(scores, factor, vec_load(norms + v * LANES))
            elif not norms_first:
                scores = vec_add(scores, vec_load(norms + v * LANES))
            vec_store(out + r * PANEL + v * LANES, scores)
