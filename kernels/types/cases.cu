// For tests/types/cases.rs.

__global__ void fill(Array array) {
    for (size_t i = 0; i < array.len; ++i) array.data[i] = 1.0f;
}

__global__ void read_both(Outer* outer) {
    outer->read[0] = outer->left.values[2];
    outer->read[1] = outer->right.values[2];
}

typedef struct {
    float *hidden_weights, *hidden_biases, *output_weights, *output_biases;
    int inputs, hidden, outputs;
    float rate;
    unsigned epochs;
} network_t;

__global__ void train(network_t* n) {
    for (int i = 0; i < n->inputs * n->hidden; ++i) n->hidden_weights[i] += n->rate;
    for (int i = 0; i < n->hidden; ++i) n->hidden_biases[i] += n->rate;
    for (int i = 0; i < n->hidden * n->outputs; ++i) n->output_weights[i] += n->rate;
    for (int i = 0; i < n->outputs; ++i) n->output_biases[i] += n->rate;
    ++n->epochs;
}

__global__ void forward(Network* network) {
    for (size_t layer = 1; layer < network->layers.size(); ++layer) {
        const gpucopy::Vec<Neuron>& inputs = network->layers[layer - 1];
        for (Neuron& neuron : network->layers[layer]) {
            float sum = 0;
            for (size_t i = 0; i < neuron.weights.size(); ++i) sum += neuron.weights[i] * inputs[i].output;
            neuron.output = fmaxf(sum, 0.0f);
        }
    }
}

__device__ float area(const Shape& shape) {
    if (shape.is_square()) return shape.as_square().side * shape.as_square().side;
    if (shape.is_rectangle()) return shape.as_rectangle().width * shape.as_rectangle().height;
    const auto& points = shape.as_polygon()._0;
    float twice = 0;
    for (size_t i = 0; i < points.size(); ++i) {
        const float* next = points[(i + 1) % points.size()];
        twice += points[i][0] * next[1] - next[0] * points[i][1];
    }
    return twice / 2;
}

__global__ void total_area(Drawing* drawing) {
    for (const Shape& shape : drawing->shapes) drawing->area += area(shape);
}

__global__ void count_absent(Fields* fields) { fields->absent = !fields->pressure + !fields->velocity + !fields->heat; }
