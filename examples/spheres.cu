// An ordinary CUDA program: it ray-traces mirrored spheres, draws the picture in the terminal, and checks it against
// the same code run on the host.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define BOTH __host__ __device__ inline

constexpr int width = 1280, height = 640;

BOTH float3 operator+(float3 a, float3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
BOTH float3 operator-(float3 a, float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
BOTH float3 operator*(float3 a, float3 b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
BOTH float3 operator*(float3 a, float k) { return {a.x * k, a.y * k, a.z * k}; }
BOTH float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
BOTH float3 unit(float3 a) { return a * (1 / sqrtf(dot(a, a))); }

struct Sphere {
    float3 centre;
    float radius;
    float3 colour;
};

struct Scene {
    static constexpr int count = 13;
    Sphere spheres[count];
};

struct Hit {
    float distance;
    float3 normal, colour;
};

constexpr float nowhere = 60;

BOTH Hit first_hit(const Scene& scene, float3 from, float3 direction) {
    Hit hit{nowhere};
    if (direction.y < 0 && from.y < -direction.y * nowhere) {
        const float distance = from.y / -direction.y;
        const float3 spot = from + direction * distance;
        const float shade = (static_cast<int>(floorf(spot.x / 2) + floorf(spot.z / 2)) & 1) ? 0.7f : 0.15f;
        hit = {distance, {0, 1, 0}, {shade, shade, shade}};
    }
    for (const Sphere& sphere : scene.spheres) {
        const float3 to_centre = sphere.centre - from;
        const float along = dot(to_centre, direction);
        const float inside = sphere.radius * sphere.radius - dot(to_centre, to_centre) + along * along;
        if (inside < 0) continue;
        const float distance = along - sqrtf(inside);
        if (distance > 0 && distance < hit.distance) {
            hit = {distance, (direction * distance - to_centre) * (1 / sphere.radius), sphere.colour};
        }
    }
    return hit;
}

BOTH uchar4 pixel(const Scene& scene, int x, int y) {
    const float3 sun = unit({-0.5f, 0.8f, -0.5f});
    float3 from{0, 2.6f, -7.5f}, light{0, 0, 0}, share{1, 1, 1};
    float3 direction = unit({(x + 0.5f - width / 2) / height, (height / 2 - y - 0.5f) / height - 0.25f, 1.3f});
    for (int bounce = 0; bounce < 4; ++bounce) {
        const Hit hit = first_hit(scene, from, direction);
        if (hit.distance == nowhere) {
            light = light + share * float3{0.35f, 0.55f, 0.95f};
            break;
        }
        from = from + direction * hit.distance + hit.normal * 0.002f;
        const float lit = first_hit(scene, from, sun).distance == nowhere ? fmaxf(dot(hit.normal, sun), 0) : 0;
        light = light + share * hit.colour * (0.08f + 0.75f * lit);
        share = share * (hit.colour * 0.3f + float3{0.08f, 0.08f, 0.08f});
        direction = unit(direction - hit.normal * (2 * dot(direction, hit.normal)));
    }
    const auto level = [](float value) { return static_cast<unsigned char>(255 * sqrtf(fminf(value, 1))); };
    return {level(light.x), level(light.y), level(light.z), 255};
}

__global__ void render(const __grid_constant__ Scene scene, uchar4* picture) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    picture[y * width + x] = pixel(scene, x, y);
}

Scene ring_of_spheres() {
    Scene scene{{{{0, 1.5f, 0}, 1.5f, {0.95f, 0.75f, 0.3f}}}};
    for (int i = 1; i < Scene::count; ++i) {
        const float angle = 6.2832f * i / (Scene::count - 1);
        const auto tint = [&](float phase) { return 0.5f + 0.48f * cosf(angle + phase); };
        scene.spheres[i] = {{3.2f * sinf(angle), 0.55f, 2.4f * cosf(angle)}, 0.55f, {tint(0), tint(2.1f), tint(4.2f)}};
    }
    return scene;
}

/// In colour on a terminal, and in letters elsewhere.
void draw(const std::vector<uchar4>& picture) {
    constexpr int cell = 16;
    const auto average = [&](int left, int top) {
        float3 sum{};
        for (int i = 0; i < cell * cell; ++i) {
            const uchar4 p = picture[(top + i / cell) * width + left + i % cell];
            sum = sum + make_float3(p.x, p.y, p.z);
        }
        return sum * (1.0f / (cell * cell));
    };
    const bool colour = isatty(STDOUT_FILENO) && !std::getenv("NO_COLOR");
    for (int y = 0; y < height; y += 2 * cell) {
        for (int x = 0; x < width; x += cell) {
            const float3 upper = average(x, y), lower = average(x, y + cell);
            if (colour) {
                std::printf("\x1b[38;2;%.0f;%.0f;%.0f;48;2;%.0f;%.0f;%.0fm▀", upper.x, upper.y, upper.z, lower.x,
                            lower.y, lower.z);
            } else {
                std::putchar("@%#*+=-:. "[static_cast<int>(dot(upper + lower, {0.3f, 0.5f, 0.2f}) / 51.2f)]);
            }
        }
        std::puts(colour ? "\x1b[0m" : "");
    }
}

void check(cudaError_t error) {
    if (error == cudaSuccess) return;
    std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(error));
    std::exit(1);
}

template <typename Work>
double milliseconds_of(Work work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

int main() {
    cudaDeviceProp device;
    check(cudaGetDeviceProperties(&device, 0));
    const Scene scene = ring_of_spheres();
    std::vector<uchar4> picture(width * height), expected(width * height);
    uchar4* on_device = nullptr;
    check(cudaMalloc(&on_device, picture.size() * sizeof(uchar4)));

    const auto launch = [&] {
        render<<<dim3(width / 32, height / 8), dim3(32, 8)>>>(scene, on_device);
        check(cudaGetLastError());
        check(cudaDeviceSynchronize());
    };
    const double first = milliseconds_of(launch), second = milliseconds_of(launch);
    check(cudaMemcpy(picture.data(), on_device, picture.size() * sizeof(uchar4), cudaMemcpyDeviceToHost));
    const double host = milliseconds_of([&] {
        for (int i = 0; i < width * height; ++i) expected[i] = pixel(scene, i % width, i / width);
    });

    // The device fuses multiplications with additions, so a ray that grazes an edge may fall on its other side.
    int agreeing = 0;
    for (int i = 0; i < width * height; ++i) {
        const uchar4 a = picture[i], b = expected[i];
        agreeing += std::max({abs(a.x - b.x), abs(a.y - b.y), abs(a.z - b.z), abs(a.w - b.w)}) <= 1;
    }
    const double share = 100.0 * agreeing / (width * height);
    const bool passed = share >= 99.9;
    draw(picture);
    std::printf("%d x %d pixels on %s\n", width, height, device.name);
    std::printf("First launch %.0f ms, second %.0f ms; the same code on one host thread %.0f ms\n", first, second,
                host);
    std::printf("%.3f%% of the pixels match the host's: %s\n", share, passed ? "PASSED" : "FAILED");
    return !passed;
}
