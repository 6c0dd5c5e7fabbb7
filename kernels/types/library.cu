// For tests/types/library.rs.

__global__ void enlarge(Mesh* mesh) {
    meshes::Mesh& outline = mesh->outline;
    outline.scale(3);
    mesh->area = outline.area();
}

__global__ void spoil(Mesh* mesh) {
    mesh->area = 5;
    mesh->outline.triangles[1][2] = 4;
}
