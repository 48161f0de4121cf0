# Buffers and the parallel loop that every kernel shares.

cdef extern from "<time.h>" nogil:
    ctypedef long time_t
    struct timespec:
        time_t tv_sec
        long tv_nsec
    enum:
        TIME_UTC
    int timespec_get(timespec* now, int base)

# Work is counted in float32 multiply-adds of a tile: about 100 a nanosecond with AVX-512.
cdef enum:
    # Less does not repay waking a thread and passing it the cache lines that changed.
    WORK_PER_THREAD = 1_500_000
    # A task is short enough for Ctrl-C to wait for, even if all its rows need the exact recheck.
    MAX_TASK_WORK = 1 << 28
    # Releasing the GIL for less can cost more than it frees, since getting it back may take 5 ms.
    LEAST_WORK_WITHOUT_GIL = 4_000_000
    # Reading the clock after a shorter task would show in the time.
    LEAST_WATCHED_WORK = 20_000
    # Rarely enough that waiting for the GIL costs little, often enough to feel immediate.
    SIGNAL_CHECK_MS = 100
    # One thread's scratch for a tile is about this many bytes a feature.
    SCRATCH_PER_FEATURE = 1024
    # All threads' scratch: a quarter of the 64 MB that a fit may always use.
    SCRATCH_BYTES = 16_000_000

ctypedef void (*Task)(Kernel kernel, Py_ssize_t task, int thread) noexcept nogil


cdef struct Scratch:  # one buffer per thread
    char* data
    Py_ssize_t stride


cdef struct Queue:  # one thread's range of tasks
    long long next
    long long stop


cdef inline void* mine(Scratch scratch, int thread) noexcept nogil:
    return scratch.data + thread * scratch.stride


cdef inline double milliseconds() noexcept nogil:
    cdef timespec now
    timespec_get(&now, TIME_UTC)
    return now.tv_sec * 1e3 + now.tv_nsec * 1e-6


cdef class Kernel:
    """Base of the classes that make passes over rows. It owns their memory and their threads."""

    cdef readonly Rows rows
    cdef Py_ssize_t n_rows
    cdef Py_ssize_t n_features
    cdef int n_threads
    cdef list buffers
    cdef Scratch spare  # room for one float64 row
    cdef Scratch queues
    cdef bint met_unusable_value
    cdef double last_signal_check
    cdef object interruption
    cdef bint interrupted

    cdef int attach(self, Rows rows) except -1:
        self.rows = rows
        self.n_rows = rows.matrix.n_rows
        self.n_features = rows.matrix.n_features
        self.n_threads = clamp(
            max(<Py_ssize_t>SCRATCH_BYTES, self.input_bytes() // 8)
            // (SCRATCH_PER_FEATURE * self.n_features),
            1,
            rows.n_threads,
        )
        self.buffers = []
        self.spare = self.allocate_scratch(self.n_features, sizeof(double))
        self.queues = Scratch(<char*>self.allocate(self.n_threads, 2 * CACHE_LINE), 2 * CACHE_LINE)
        return 0

    @cython.final
    cdef inline Py_ssize_t input_bytes(self) noexcept nogil:
        return self.n_rows * self.n_features * item_size(&self.rows.matrix)

    @cython.final
    cdef void* allocate(self, Py_ssize_t count, Py_ssize_t size) except NULL:
        """Uninitialised memory that starts a cache line and lives as long as this kernel."""
        # NumPy asks for huge pages, reports to tracemalloc and raises MemoryError.
        cdef cnp.ndarray buffer = new_vector(count * size + CACHE_LINE, cnp.NPY_UINT8)
        cdef char* data = cnp.PyArray_BYTES(buffer)
        self.buffers.append(buffer)
        return data + CACHE_LINE - <size_t>data % CACHE_LINE

    @cython.final
    cdef void* allocate_zeros(self, Py_ssize_t count, Py_ssize_t size) except NULL:
        return memset(self.allocate(count, size), 0, count * size)

    @cython.final
    cdef Scratch allocate_scratch(self, Py_ssize_t count, Py_ssize_t size) except *:
        cdef Py_ssize_t stride = round_up(count * size, CACHE_LINE)
        if self.n_threads > 1:
            # Hardware prefetchers reach to the end of a page, and would take a neighbour's lines.
            stride += 4096
        return Scratch(<char*>self.allocate(self.n_threads, stride), stride)

    @cython.final
    cdef inline Row row(self, Py_ssize_t row, int thread) noexcept nogil:
        """A row of the data; valid until this thread asks for the next."""
        return row_at(&self.rows.matrix, row, mine(self.spare, thread))

    @cython.final
    cdef inline int threads_for(self, double work) noexcept nogil:
        return <int>max(1.0, min(work / <double>WORK_PER_THREAD, self.n_threads))

    @cython.final
    cdef int run(self, Task task, Py_ssize_t n_tasks, double work) except -1:
        """Call task(self, i, thread) for each i below n_tasks, without the GIL.

        No result may depend on which thread runs a task, or on the order of the tasks.
        """
        cdef int thread, n_threads = min(self.threads_for(work), n_tasks)
        cdef Py_ssize_t i
        if n_threads == 1 and work < LEAST_WORK_WITHOUT_GIL:
            for i in range(n_tasks):
                task(self, i, 0)
        else:
            for thread in range(n_threads):
                self.queue(thread).next = n_tasks * thread // n_threads
                self.queue(thread).stop = n_tasks * (thread + 1) // n_threads
            self.last_signal_check = milliseconds()
            for thread in prange(
                n_threads, nogil=True, num_threads=n_threads, schedule="static", chunksize=1
            ):
                self.drain_queues(task, thread, n_threads, work / n_tasks)
        if self.interrupted:
            raise self.interruption
        if self.met_unusable_value:
            check_values(self.rows.array, "X")
            raise ValueError("X changed while it was being read.")
        return 0

    @cython.final
    cdef inline Queue* queue(self, int thread) noexcept nogil:
        return <Queue*>mine(self.queues, thread)

    @cython.final
    cdef void drain_queues(
        self, Task task, int thread, int n_threads, double task_work
    ) noexcept nogil:
        """Do this thread's tasks, whose rows are in its cache from the last pass; then help out."""
        # Thread 0 is the caller's, the only one on which Python runs signal handlers.
        cdef bint watches = thread == 0 and task_work >= LEAST_WATCHED_WORK
        cdef Queue* queue
        cdef long long i
        cdef int turn
        for turn in range(n_threads):
            queue = self.queue((thread + turn) % n_threads)
            while not (self.interrupted or self.met_unusable_value):
                i = claim_next(&queue.next)
                if i >= queue.stop:
                    break
                task(self, i, thread)
                if watches and fabs(milliseconds() - self.last_signal_check) > SIGNAL_CHECK_MS:
                    self.check_signals()

    @cython.final
    cdef void check_signals(self) noexcept with gil:
        try:
            PyErr_CheckSignals()
        except BaseException as error:
            self.interruption = error
            self.interrupted = True
        self.last_signal_check = milliseconds()
