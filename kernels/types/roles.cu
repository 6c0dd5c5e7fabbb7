// For tests/types/roles.rs.

// The sum shows the host whether `output` and `handle` arrived as zeros.
__device__ void run(Job& job) {
    static_assert(sizeof(Job) == 64, "skipped fields are absent");
    for (size_t i = 0; i < job.output.size(); ++i) job.output[i] += job.input[i] * job.limit + uint32_t(job.handle);
    ++job.limit;
    job.handle = 0xcccccccccccccccc;
}

__global__ void run_jobs(gpucopy::Vec<Job>* jobs) {
    for (Job& job : *jobs) run(job);
    Job added{};
    added.limit = 3;
    jobs->push_back(added);
}

__global__ void run_named_jobs(gpucopy::Map<uint8_t, Job>* jobs) {
    for (auto& entry : *jobs) run(entry.value);
}

__global__ void shorten(Race* race) {
    for (double lap : race->laps) race->total -= lap;
    race->laps.push_back(race->laps[0]);
}
