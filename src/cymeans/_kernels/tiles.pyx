# The two register tiles that compute the screen's scores, and the row layout that each reads.
#
# A lane tile has rows in the lanes, so the best centre is a vertical minimum: it suits few
# features. A panel tile has centres in the lanes, so any rows can meet any panel.

cdef enum:
    LANE_TILE_ROWS = LANE_TILE_VECS * LANES
    LANE_TILE_CENTERS = 4


cdef struct LaneTile:
    float* columns  # [feature][LANE_TILE_ROWS]
    char* spare  # LANES rows, for scattered input
    vec norms[LANE_TILE_VECS]


cdef Scratch lane_tile_scratch(Kernel owner) except *:
    cdef Py_ssize_t size = LANE_TILE_ROWS * sizeof(float)
    if owner.rows.matrix.scattered:
        size += LANES * sizeof(double)
    return owner.allocate_scratch(round_up(owner.n_features, LANES), size)


cdef inline void place_lane_tile(LaneTile* tile, void* scratch, Py_ssize_t n_features) noexcept nogil:
    tile.columns = <float*>scratch
    tile.spare = <char*>(tile.columns + round_up(n_features, LANES) * LANE_TILE_ROWS)


cdef inline vec transpose_features(
    const Screen* screen, const real** rows, Py_ssize_t first, int count, float* columns, vec norms
) noexcept nogil:
    cdef vec square[LANES]
    cdef Py_ssize_t i
    for i in range(LANES):
        square[i] = screened(screen, rows[i], first, count)
    vec_transpose(square)
    for i in range(LANES):
        if i < count:
            vec_store(columns + (first + i) * LANE_TILE_ROWS, square[i])
            norms = vec_muladd(square[i], square[i], norms)
    return norms


cdef inline vec transpose_rows(const Screen* frame, const real** rows, float* columns) noexcept nogil:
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
        if matrix.single:
            tile.norms[v] = transpose_rows(screen, <const float**>rows, tile.columns + start)
        else:
            tile.norms[v] = transpose_rows(screen, <const double**>rows, tile.columns + start)


cdef inline void score_lane_tile(
    const Screen* screen, const float* columns, Py_ssize_t slot, vec* scores
) noexcept nogil:
    """scores[c * LANE_TILE_VECS + v]: row vector v against the centre in slot + c."""
    cdef const float* centers = slot_values(screen, slot)
    cdef Py_ssize_t feature, c, v
    for c in range(LANE_TILE_CENTERS):
        for v in range(LANE_TILE_VECS):
            scores[c * LANE_TILE_VECS + v] = vec_splat(screen.center_norms[slot + c])
    for feature in range(screen.n_features):
        for c in range(LANE_TILE_CENTERS):
            for v in range(LANE_TILE_VECS):
                scores[c * LANE_TILE_VECS + v] = vec_muladd(
                    vec_load(columns + feature * LANE_TILE_ROWS + v * LANES),
                    vec_splat(centers[feature * PANEL + c]),
                    scores[c * LANE_TILE_VECS + v],
                )


cdef inline float lane_total(vec values) noexcept nogil:
    cdef float lanes[LANES]
    vec_store(lanes, values)
    return <float>dvec_total(dvec_add(dvec_widen(lanes), dvec_widen(lanes + DLANES)))


cdef inline float screen_values(const Screen* frame, const real* row, float* out) noexcept nogil:
    cdef Screen screen = frame[0]  # a copy that the stores cannot alias
    cdef Py_ssize_t step, whole = screen.n_features // LANES
    cdef int rest = screen.n_features % LANES
    cdef vec values, norms = vec_splat(0)
    for step in range(whole):
        values = screened(&screen, row, step * LANES, LANES)
        vec_store(out + step * LANES, values)
        norms = vec_muladd(values, values, norms)
    if rest:
        values = screened(&screen, row, whole * LANES, rest)
        vec_store(out + whole * LANES, values)
        norms = vec_muladd(values, values, norms)
    return lane_total(norms)


cdef inline float screen_row(const Screen* screen, Row row, float* out) noexcept nogil:
    """Store a row for the panel tile, in whole vectors, and return its squared norm."""
    if row.single:
        return screen_values(screen, <const float*>row.values, out)
    return screen_values(screen, <const double*>row.values, out)


cdef void score_panel_tile(
    const Screen* screen, const float** rows, Py_ssize_t panel, float* out
) noexcept nogil:
    """out[r * PANEL + lane]: PANEL_TILE_ROWS rows against the centres of one panel."""
    cdef const float* centers = slot_values(screen, panel * PANEL)
    cdef vec scores[PANEL_TILE_ROWS][PANEL_VECS]
    cdef Py_ssize_t feature, r, v
    for r in range(PANEL_TILE_ROWS):
        for v in range(PANEL_VECS):
            scores[r][v] = vec_load(screen.center_norms + panel * PANEL + v * LANES)
    for feature in range(screen.n_features):
        for r in range(PANEL_TILE_ROWS):
            for v in range(PANEL_VECS):
                scores[r][v] = vec_muladd(
                    vec_splat(rows[r][feature]),
                    vec_load(centers + feature * PANEL + v * LANES),
                    scores[r][v],
                )
    for r in range(PANEL_TILE_ROWS):
        for v in range(PANEL_VECS):
            vec_store(out + r * PANEL + v * LANES, scores[r][v])
