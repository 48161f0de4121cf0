# The squared distance that defines "nearest": direct subtraction in float64.
#
# Terms are added in the order of NumPy's pairwise sum and never fused, so the result has the bits
# of ((a - b) ** 2).sum() on every instruction set, and near-ties fall the same way everywhere.

cdef enum:
    PARTIAL_SUMS = 8
    PARTIAL_VECS = PARTIAL_SUMS // DLANES
    PAIRWISE_RUN = 128
    # A float64 distance costs about this much more than the same one in a tile.
    EXACT_WORK = 16
    GLANCE_VECS = 2
    FEWEST_GLANCES = 5  # of fewer centres, most must be measured anyway

cdef extern from *:
    const float ROUNDOFF "(1.0f / 16777216)"  # of float32
    # Covers every rounding among subnormal float32 values, and their flushing to zero.
    const float UNDERFLOW "1e-30f"


cdef inline double short_distance(
    const real* a, const other_real* b, Py_ssize_t n_features
) noexcept nogil:
    cdef dvec partial[PARTIAL_VECS]
    cdef dvec gaps
    cdef double totals[4]
    cdef double gap, total = 0
    cdef Py_ssize_t i, feature = 0
    if n_features >= PARTIAL_SUMS:
        for i in range(PARTIAL_VECS):
            partial[i] = dvec_splat(0)
        while feature + PARTIAL_SUMS <= n_features:
            for i in range(PARTIAL_VECS):
                gaps = dvec_sub(load_wide(a + feature), load_wide(b + feature))
                partial[i] = dvec_add(partial[i], dvec_mul(gaps, gaps))
                feature += DLANES
        for i in range(PARTIAL_VECS):
            totals[i] = dvec_total(partial[i])
        total = totals[0]
        if PARTIAL_VECS > 1:
            total += totals[1]
        if PARTIAL_VECS > 2:
            total += totals[2] + totals[3]
    for i in range(n_features % PARTIAL_SUMS):
        gap = <double>a[feature + i] - <double>b[feature + i]
        total += gap * gap
    return total


cdef double long_distance(
    const real* a, const other_real* b, Py_ssize_t n_features
) noexcept nogil:
    if n_features <= PAIRWISE_RUN:
        return short_distance(a, b, n_features)
    cdef Py_ssize_t half = n_features // 2 // PARTIAL_SUMS * PARTIAL_SUMS
    return long_distance(a, b, half) + long_distance(a + half, b + half, n_features - half)


cdef inline double typed_distance(
    const real* a, const other_real* b, Py_ssize_t n_features
) noexcept nogil:
    if n_features <= PAIRWISE_RUN:
        return short_distance(a, b, n_features)
    return long_distance(a, b, n_features)


cdef inline double squared_distance(Row a, Row b, Py_ssize_t n_features) noexcept nogil:
    if a.single and b.single:
        return typed_distance(<const float*>a.values, <const float*>b.values, n_features)
    if a.single:
        return typed_distance(<const float*>a.values, <const double*>b.values, n_features)
    if b.single:
        return typed_distance(<const float*>b.values, <const double*>a.values, n_features)
    return typed_distance(<const double*>a.values, <const double*>b.values, n_features)


cdef inline void add_compensated(Compensated* total, double term) noexcept nogil:
    # Knuth's TwoSum: `low` collects exactly what each addition rounds away.
    cdef double high = total.high + term, part = high - total.high
    total.low += (total.high - (high - part)) + (term - part)
    total.high = high


cdef Compensated compensated_norm(Row center, Py_ssize_t n_features) noexcept nogil:
    cdef Compensated total = Compensated(0, 0)
    cdef Py_ssize_t feature
    for feature in range(n_features):
        add_compensated(&total, value_at(center, feature) * value_at(center, feature))
    return total


cdef double sparse_distance(const SparseRow* row, Row center, Compensated norm) noexcept nogil:
    """Subtracts on the row's entries. The centre's other features add its norm less those.

    That difference is taken at twice the precision, so a large column does not drown the rest, and
    it is exactly zero when the centre has no other features.
    """
    cdef Compensated covered = Compensated(0, 0)
    cdef double value, gap, total = 0
    cdef Py_ssize_t i
    for i in range(row.count):
        value = value_at(center, entry_column(row, i))
        gap = entry_value(row, i) - value
        total += gap * gap
        add_compensated(&covered, value * value)
    return total + max(0.0, (norm.high - covered.high) + (norm.low - covered.low))


cdef struct AnyRow:  # for code that serves both forms
    bint is_sparse
    Row dense
    SparseRow sparse


cdef inline double distance_to_center(
    const AnyRow* row, const Matrix* centers, Py_ssize_t center
) noexcept nogil:
    if row.is_sparse:
        return sparse_distance(&row.sparse, center_at(centers, center), centers.norms[center])
    return squared_distance(row.dense, center_at(centers, center), centers.n_features)


cdef inline bint is_usable(const AnyRow* row, Py_ssize_t n_features) noexcept nogil:
    if not row.is_sparse:
        return are_usable(row.dense, n_features)
    cdef Py_ssize_t i
    for i in range(row.sparse.count):
        if not fabs(entry_value(&row.sparse, i)) <= LARGEST_VALUE:
            return False
    return True


cdef bint surely_beyond(
    const float* a, const float* b, Py_ssize_t n_features, double squared_limit
) noexcept nogil:
    """Whether a float32 sum over the first features exceeds the limit, rounding included."""
    cdef float limit = <float>(squared_limit * (1 + (n_features + 8.0) * ROUNDOFF)) + UNDERFLOW
    cdef vec totals[GLANCE_VECS]
    cdef vec gaps
    cdef Py_ssize_t v, at = 0
    for v in range(GLANCE_VECS):
        totals[v] = vec_splat(0)
    while at + GLANCE_VECS * LANES <= n_features:
        for v in range(GLANCE_VECS):
            gaps = vec_sub(vec_load(a + at), vec_load(b + at))
            totals[v] = vec_muladd(gaps, gaps, totals[v])
            at += LANES
        if at % PAIRWISE_RUN == 0 or at + GLANCE_VECS * LANES > n_features:
            if vec_total(vec_add(totals[0], totals[1])) > limit:
                return True
    return False


cdef struct Nearest:
    double distance  # squared
    int center


cdef inline void consider(
    Nearest* nearest, const AnyRow* row, const Matrix* centers, int center
) noexcept nogil:
    """Make `center` the nearest if it is nearer, or as near with a lower index."""
    cdef double distance = distance_to_center(row, centers, center)
    if distance < nearest.distance or (distance == nearest.distance and center < nearest.center):
        nearest.distance = distance
        nearest.center = center


cdef int nearest_in_columns(
    Row row, const double* columns, Py_ssize_t n_features, Py_ssize_t n_slots, double* distances
) noexcept nogil:
    """nearest_center for fewer than PARTIAL_SUMS features, whose terms are added in turn.

    `columns` holds the centres feature by feature, padded with infinity to whole vectors.
    """
    cdef dvec values[PARTIAL_SUMS]
    cdef dvec gaps, total, least = dvec_splat(INFINITY)
    cdef double lanes[DLANES]
    cdef Py_ssize_t feature, v, slot = 0
    for feature in range(n_features):
        values[feature] = dvec_splat(value_at(row, feature))
    for v in range(n_slots // DLANES):
        total = dvec_splat(0)
        for feature in range(n_features):
            gaps = dvec_sub(values[feature], dvec_load(columns + feature * n_slots + v * DLANES))
            total = dvec_add(total, dvec_mul(gaps, gaps))
        dvec_store(distances + v * DLANES, total)
        least = dvec_min(least, total)
    dvec_store(lanes, least)
    cdef Py_ssize_t nearest = n_slots
    cdef double best = INFINITY
    for v in range(DLANES):
        best = min(best, lanes[v])
    for v in range(DLANES):
        if lanes[v] == best:
            slot = v
            while slot < nearest and distances[slot] != best:
                slot += DLANES
            nearest = min(nearest, slot)
    return nearest if best < INFINITY else 0


cdef int nearest_center(const AnyRow* row, const Matrix* centers) noexcept nogil:
    cdef Nearest nearest = Nearest(INFINITY, 0)
    cdef int center
    cdef bint glances = (
        centers.n_features >= PAIRWISE_RUN // 2
        and centers.n_rows >= FEWEST_GLANCES
        and not row.is_sparse
        and row.dense.single
        and centers.single
    )
    for center in range(centers.n_rows):
        if not glances or not surely_beyond(
            <float*>row.dense.values,
            <float*>row_address(centers, center),
            centers.n_features,
            nearest.distance,
        ):
            consider(&nearest, row, centers, center)
    return nearest.center
