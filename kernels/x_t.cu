// Writes to a struct, and through its pointer. It reads the same whether `y` is a Vec or a float*.

__global__ void set_to_ten(x_t* x) {
    x->v = 10;
    x->y[0] = 10;
    x->y[1] = 10;
}
