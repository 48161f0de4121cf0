# Which assigner and which tiers a shape gets. Each limit is where the alternatives took equal time,
# on clustered rows and on noise.

cdef enum:
    # Packing the centres costs about as much as measuring this many rows directly.
    FEWEST_SCREENED_ROWS = 8
    # From these on, the coarse screen repays packing the centres twice, rounding a row for one
    # pass, and keeping the rounded rows.
    FEWEST_COARSE_ROWS = 512
    FEWEST_COARSE_CLUSTERS = 32
    FEWEST_PASSES_TO_KEEP = 5
    MOST_LANE_FEATURES = 192
    LEAST_PANEL_WORK = 12_000
    LEAST_PAIR_WORK = 36_000


cdef int tiers_for(const Matrix* matrix, Py_ssize_t n_clusters, Py_ssize_t most_passes) noexcept:
    cdef int tiers = FINE
    if PAIRS_ARE_QUICK and matrix.n_rows >= FEWEST_COARSE_ROWS:
        tiers |= KEPT if most_passes >= FEWEST_PASSES_TO_KEEP else FINE
        tiers |= ROUNDED if n_clusters >= FEWEST_COARSE_CLUSTERS else FINE
    return tiers


def make_assigner(Rows rows not None, Py_ssize_t n_clusters, Py_ssize_t most_passes):
    """The fastest assigner for this shape, and for this many sets of centres."""
    cdef Py_ssize_t n_features = rows.matrix.n_features
    cdef bint keep_bounds = most_passes > 1, sparse = is_sparse(&rows.matrix)
    cdef int tiers = tiers_for(&rows.matrix, n_clusters, most_passes)
    if rows.n_values < FEWEST_SCREENED_ROWS * n_features // (SPARSE_WORK if sparse else 1):
        return Assigner(rows, n_clusters)
    if sparse:
        return PanelAssigner(rows, n_clusters, keep_bounds, tiers)
    if n_features > MOST_LANE_FEATURES and n_clusters < PANEL:
        return DotAssigner(rows, n_clusters, keep_bounds, tiers)
    if (
        most_passes >= FEWEST_PASSES_TO_KEEP
        and n_features > MOST_LANE_FEATURES
        and n_clusters * n_features >= LEAST_PAIR_WORK
        and rows.matrix.n_rows * round_up(n_clusters, PANEL) <= rows.bytes_to_keep
    ):
        return PairAssigner(rows, n_clusters, tiers)
    if n_features > MOST_LANE_FEATURES or (
        keep_bounds
        and n_clusters * (n_features + 4) >= LEAST_PANEL_WORK
        and affordable_groups(rows) > 0
    ):
        return PanelAssigner(rows, n_clusters, keep_bounds, tiers)
    return LaneAssigner(rows, n_clusters, keep_bounds, tiers)
