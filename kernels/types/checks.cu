// For tests/types/checks.rs.

__global__ void touch(Parts* p, Misuse misuse) {
    int sum = p->vec[1 + (misuse == Misuse::VecIndex)] + p->slice[misuse == Misuse::SliceIndex];
    if (misuse == Misuse::BackOfEmpty) sum += p->empty.back();
    if (misuse == Misuse::PopOfEmpty) p->empty.pop_back();
    sum += p->numbers[misuse == Misuse::OtherVariant].as_whole()._0;
    sum += *p->options[misuse == Misuse::EmptyOption];
    p->sum = sum;
}
