// The force of all bodies on each.
#include "dialect.h"

KERNEL nbody(GLOBAL float4* forces, GLOBAL const float4* bodies, int n) {
    const float4 own = bodies[GLOBAL_X];
    float fx = 0, fy = 0, fz = 0;
    for (int j = 0; j < n; ++j) {
        const float4 other = bodies[j];
        const float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
        const float closeness = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
        const float pull = other.w * closeness * closeness * closeness;
        fx += dx * pull;
        fy += dy * pull;
        fz += dz * pull;
    }
    forces[GLOBAL_X] = make_float4(fx, fy, fz, 0.0f);
}
