# Triangle-inequality bounds that carry a row's label from one set of centres to the next.
#
# Bounds are float32 distances in the screen's units, and every update rounds them outwards. A
# comparison that meets NaN fails, which makes the row due for screening.

cdef extern from *:
    const float ROUND_UP "(1 + 1.0f / 4194304)"
    const float ROUND_DOWN "(1 - 1.0f / 4194304)"

cdef enum:
    ALL_LANES = (1 << LANES) - 1
    LOOKUP_SIZE = 64  # vec_lookup may read this much of a table


cdef inline float drift_of(double squared_shift, double scale) noexcept nogil:
    """At least the distance that a centre moved."""
    cdef double drift = sqrt(squared_shift) * scale
    return <float>drift * ROUND_UP if drift < REMOTE else INFINITY


cdef inline vec lowered(vec bounds, vec drifts) noexcept nogil:
    return vec_mul(vec_sub(bounds, drifts), vec_splat(ROUND_DOWN))


cdef void find_margin_losses(
    const float* drifts, Py_ssize_t n_clusters, float* losses
) noexcept nogil:
    """The most that a row of each cluster can have lost of its margin (Hamerly, 2010).

    The margin is how much nearer the row is to its own centre than to any other.
    """
    cdef float largest = 0, second = 0
    cdef Py_ssize_t center
    for center in range(n_clusters):
        second = max(second, min(largest, drifts[center]))
        largest = max(largest, drifts[center])
    for center in range(n_clusters):
        losses[center] = (
            drifts[center] + (second if drifts[center] == largest else largest)
        ) * ROUND_UP


cdef Py_ssize_t spend_margins(
    float* margins,
    const int* labels,
    Py_ssize_t count,
    const float* losses,
    Py_ssize_t n_clusters,
    int* due,
) noexcept nogil:
    """Lower `count` margins and list the rows that have none left. Arrays are whole vectors."""
    cdef Py_ssize_t start = 0, n_due = 0
    cdef vec left
    while start < count:
        left = lowered(vec_load(margins + start), vec_lookup(losses, n_clusters, labels + start))
        vec_store(margins + start, left)
        n_due += list_lanes(vec_less(vec_splat(0), left) ^ ALL_LANES, start, due + n_due)
        start += LANES
    while n_due and due[n_due - 1] >= count:
        n_due -= 1
    return n_due


cdef inline bint lower_group_bounds(
    float* lower_bounds, const float* group_drifts, Py_ssize_t n_vecs, float upper_bound
) noexcept nogil:
    """Lower one row's bound for each group of centres (Ding et al., 2015); say if it is due."""
    cdef unsigned safe = ALL_LANES
    cdef Py_ssize_t v
    cdef vec bounds
    for v in range(n_vecs):
        bounds = lowered(vec_load(lower_bounds + v * LANES), vec_load(group_drifts + v * LANES))
        vec_store(lower_bounds + v * LANES, bounds)
        safe &= vec_less(vec_splat(upper_bound), bounds)
    return safe != ALL_LANES
