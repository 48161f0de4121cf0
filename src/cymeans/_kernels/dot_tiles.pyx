# The register tile with features in the lanes. It needs neither rows nor centres rearranged, but
# each score ends in a sum across a vector, which suits many features and few centres.

cdef enum:
    DOT_TILE_ROWS = 4
    DOT_TILE_CENTERS = 2
    DOT_FETCH_FEATURES = 8 * LANES  # between prefetches; larger bursts of them stall


cdef inline void sum_dot_tiles(
    bint coarse,
    const Screen* screen,
    const float** rows,
    Py_ssize_t n_centers,
    const char** upcoming,
    Py_ssize_t upcoming_bytes,
    float* out,
) noexcept nogil:
    """out[slot][r][lane]: the products of row r and each centre, summed by lane.

    The upcoming rows are fetched on the way, at an even pace.
    """
    cdef vec sums[DOT_TILE_CENTERS][DOT_TILE_ROWS]
    cdef const float* centers
    cdef Py_ssize_t step, at, stop, c, r, fetched = 0, wanted = 0, size = screen.n_features
    cdef Py_ssize_t n_steps = ceil_div(n_centers, DOT_TILE_CENTERS)
    cdef Py_ssize_t share = upcoming_bytes // (n_steps * ceil_div(size, DOT_FETCH_FEATURES))
    for step in range(n_steps):
        centers = screen.centers + step * DOT_TILE_CENTERS * screen.width
        for c in range(DOT_TILE_CENTERS):
            for r in range(DOT_TILE_ROWS):
                sums[c][r] = vec_splat(0)
        at = 0
        while at < size:
            wanted += share
            while fetched < wanted:
                for r in range(DOT_TILE_ROWS):
                    prefetch(upcoming[r] + fetched)
                fetched += CACHE_LINE
            stop = min(size, at + DOT_FETCH_FEATURES)
            while at < stop:
                for r in range(DOT_TILE_ROWS):
                    for c in range(DOT_TILE_CENTERS):
                        sums[c][r] = multiply_add(
                            coarse,
                            vec_load(rows[r] + at),
                            vec_load(centers + c * screen.width + at),
                            sums[c][r],
                        )
                at += LANES
        for c in range(DOT_TILE_CENTERS):
            for r in range(DOT_TILE_ROWS):
                vec_store(out + r * LANES, ints_to_floats(sums[c][r]) if coarse else sums[c][r])
            out += LANES * LANES


cdef inline vec dot_scores(const Screen* screen, const float* sums, Py_ssize_t slot) noexcept nogil:
    """The scores of LANES rows against one centre, from what sum_dot_tiles wrote."""
    cdef vec square[LANES]
    cdef Py_ssize_t i
    for i in range(LANES):
        square[i] = vec_load(sums + (slot * LANES + i) * LANES)
    vec_transpose(square)
    for i in range(LANES - 1):  # in pairs, and then pairs of those, which rounds least
        square[i] = vec_add(square[2 * i % LANES], square[(2 * i + 1) % LANES])
    return vec_muladd(
        square[LANES - 2],
        vec_splat(2 * screen.squared_step if screen.half_norms else 1),
        vec_splat(screen.center_norms[slot]),
    )
