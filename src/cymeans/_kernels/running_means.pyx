# Cluster means that take and release one row at a time, for the search for a lower optimum.
#
# Nothing here need be exact: the search only proposes centres, and Lloyd's kernels finish the fit.

cdef enum:
    MEASURED_AT_ONCE = 4  # independent sums that share each load of the row


cdef struct Running:
    double weight
    double scatter  # the weighted sum of |row - mean|^2
    double norm  # for sparse rows, |sum|^2
    double penalty  # added to its distances: zero, or infinite if it has no rows
    Py_ssize_t size


cdef struct Means:
    Running* clusters
    double* values  # [cluster][width]; for sparse rows the weighted sums, which change sparsely
    float* rounded  # the same in float32, if the rows are
    Py_ssize_t width
    Py_ssize_t n_features
    double scale  # keeps float32 squares in range
    bint unit


cdef inline double spherical_cost(double weight, double scatter) noexcept nogil:
    """The cost of unit rows about their mean at unit length, from their scatter about the mean."""
    return 2 * scatter / (1 + sqrt(max(0.0, 1 - scatter / weight)))


cdef inline double cost_of(const Means* means, const Running* cluster) noexcept nogil:
    if means.unit and cluster.size:
        return spherical_cost(cluster.weight, cluster.scatter)
    return cluster.scatter


cdef inline double price_of(
    const Means* means, const Running* cluster, double weight, double distance
) noexcept nogil:
    """What a row adds to a cluster's cost by joining or, with its weight negated, by leaving."""
    if not cluster.size:
        return INFINITY
    cdef double change = weight * distance * (cluster.weight / (cluster.weight + weight))
    if not means.unit:
        return change
    return spherical_cost(
        cluster.weight + weight, cluster.scatter + change
    ) - cost_of(means, cluster)


cdef inline void measure_singles(
    const Means* means, const float* row, const int* listed, double* out
) noexcept nogil:
    cdef vec totals[MEASURED_AT_ONCE]
    cdef vec values, gaps, scale = vec_splat(<float>means.scale)
    cdef Py_ssize_t c, at = 0, n_features = means.n_features
    for c in range(MEASURED_AT_ONCE):
        totals[c] = vec_splat(0)
    while at < n_features:
        values = vec_load(row + at) if at + LANES <= n_features else vec_load_first(
            row + at, n_features - at
        )
        values = vec_mul(values, scale)
        for c in range(MEASURED_AT_ONCE):
            gaps = vec_sub(values, vec_load(means.rounded + listed[c] * means.width + at))
            totals[c] = vec_muladd(gaps, gaps, totals[c])
        at += LANES
    for c in range(MEASURED_AT_ONCE):
        out[c] = vec_total(totals[c]) * (1 / (means.scale * means.scale))
        if not out[c] < INFINITY:
            out[c] = long_distance(row, means.values + listed[c] * means.width, n_features)


cdef inline void measure_doubles(
    const Means* means, const double* row, const int* listed, double* out
) noexcept nogil:
    cdef dvec totals[MEASURED_AT_ONCE]
    cdef dvec values, gaps
    cdef Py_ssize_t c, at = 0, n_features = means.n_features
    for c in range(MEASURED_AT_ONCE):
        totals[c] = dvec_splat(0)
    while at < n_features:
        values = dvec_load(row + at) if at + DLANES <= n_features else dvec_load_first(
            row + at, n_features - at
        )
        for c in range(MEASURED_AT_ONCE):
            gaps = dvec_sub(values, dvec_load(means.values + listed[c] * means.width + at))
            totals[c] = dvec_muladd(gaps, gaps, totals[c])
        at += DLANES
    for c in range(MEASURED_AT_ONCE):
        out[c] = dvec_total(totals[c])


cdef inline double expanded_distance(
    const Running* cluster, double norm, double product
) noexcept nogil:
    if not cluster.weight > 0:
        return 0
    return max(0.0, norm + (cluster.norm / cluster.weight - 2 * product) / cluster.weight)


cdef void measure_entries(
    const Means* means, const SparseRow* row, const int* listed, double* out
) noexcept nogil:
    cdef double products[MEASURED_AT_ONCE]
    cdef double value, norm = 0
    cdef const double* column
    cdef Py_ssize_t c, i
    for c in range(MEASURED_AT_ONCE):
        products[c] = 0
    for i in range(row.count):
        value, column = entry_value(row, i), means.values + entry_column(row, i)
        norm += value * value
        for c in range(MEASURED_AT_ONCE):
            products[c] += value * column[listed[c] * means.width]
    for c in range(MEASURED_AT_ONCE):
        out[c] = expanded_distance(means.clusters + listed[c], norm, products[c])


cdef inline void measure_listed(
    const Means* means, const AnyRow* row, const int* listed, Py_ssize_t count, double* out
) noexcept nogil:
    """Squared distances to some means; `count` is a multiple of MEASURED_AT_ONCE."""
    cdef Py_ssize_t c, at = 0
    while at < count:
        if row.is_sparse:
            measure_entries(means, &row.sparse, listed + at, out + at)
        elif row.dense.single:
            measure_singles(means, <const float*>row.dense.values, listed + at, out + at)
        else:
            measure_doubles(means, <const double*>row.dense.values, listed + at, out + at)
        for c in range(MEASURED_AT_ONCE):
            out[at + c] += means.clusters[listed[at + c]].penalty
        at += MEASURED_AT_ONCE


cdef inline double pull_mean(
    const real* row, double* mean, Py_ssize_t n_features, double share
) noexcept nogil:
    """Move a mean by `share` of the way to a row; return how far it was, squared."""
    cdef dvec gaps, squares = dvec_splat(0)
    cdef Py_ssize_t at = 0
    while at < n_features:
        gaps = load_wide(row + at) if at + DLANES <= n_features else load_wide_first(
            row + at, n_features - at
        )
        gaps = dvec_sub(gaps, dvec_load(mean + at))
        dvec_store(mean + at, dvec_muladd(gaps, dvec_splat(share), dvec_load(mean + at)))
        squares = dvec_muladd(gaps, gaps, squares)
        at += DLANES
    return dvec_total(squares)


cdef inline void round_mean(const Means* means, Py_ssize_t cluster) noexcept nogil:
    cdef const double* mean = means.values + cluster * means.width
    cdef dvec scale = dvec_splat(means.scale)
    cdef Py_ssize_t v
    if means.rounded:
        for v in range(means.width // LANES):
            vec_store(
                means.rounded + cluster * means.width + v * LANES,
                vec_narrow(
                    dvec_mul(dvec_load(mean + v * LANES), scale),
                    dvec_mul(dvec_load(mean + v * LANES + DLANES), scale),
                ),
            )


cdef double join(
    const Means* means, Py_ssize_t index, const AnyRow* row, double weight
) noexcept nogil:
    """Add a row to a cluster or, with its weight negated, take it out; return the scatter moved.

    The cluster's rounded mean is left to round_mean.
    """
    cdef Running* cluster = means.clusters + index
    cdef double* values = means.values + index * means.width
    cdef double total = cluster.weight + weight
    cdef double distance, value, norm = 0, product = 0
    cdef Py_ssize_t i, column
    if row.is_sparse:
        for i in range(row.sparse.count):
            value, column = entry_value(&row.sparse, i), entry_column(&row.sparse, i)
            norm += value * value
            product += value * values[column]
            values[column] += weight * value
        distance = expanded_distance(cluster, norm, product)
        cluster.norm += weight * (2 * product + weight * norm)
    elif row.dense.single:
        distance = pull_mean(
            <const float*>row.dense.values, values, means.n_features, weight / total
        )
    else:
        distance = pull_mean(
            <const double*>row.dense.values, values, means.n_features, weight / total
        )
    cdef double change = weight * distance * (cluster.weight / total)
    cluster.size += 1 if weight > 0 else -1
    cluster.scatter = max(0.0, cluster.scatter + change) if cluster.size > 1 else 0
    cluster.weight = total
    cluster.penalty = 0
    return fabs(change)


cdef void clear_cluster(const Means* means, Py_ssize_t index) noexcept nogil:
    memset(means.values + index * means.width, 0, means.width * sizeof(double))
    memset(means.clusters + index, 0, sizeof(Running))
    means.clusters[index].penalty = INFINITY
    round_mean(means, index)
