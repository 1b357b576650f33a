// One step in time over an array of structures.
#include "dialect.h"

typedef struct {
    float x, y, z, vx, vy, vz, mass;
} Particle;

KERNEL particles(GLOBAL Particle* out, GLOBAL const Particle* in, int n) {
    const int i = GLOBAL_X;
    if (i >= n) return;
    Particle p = in[i];
    p.vz -= 0.01f / (p.mass + 1);
    p.x += 0.1f * p.vx;
    p.y += 0.1f * p.vy;
    p.z += 0.1f * p.vz;
    if (p.x > 1) p.vx = -p.vx;
    out[i] = p;
}
