// The nearest of a few centres for each point, kept in a local array.
#include "dialect.h"

KERNEL nearest(GLOBAL unsigned* labels, GLOBAL const float* points, GLOBAL const float* centres, int dimensions,
               int count) {
    float own[32];
    for (int d = 0; d < dimensions; ++d) own[d] = points[GLOBAL_X * dimensions + d];
    float least = 1e30f;
    unsigned label = 0;
    for (int c = 0; c < count; ++c) {
        float distance = 0;
        for (int d = 0; d < dimensions; ++d) {
            const float difference = own[d] - centres[c * dimensions + d];
            distance += difference * difference;
        }
        if (distance < least) {
            least = distance;
            label = c;
        }
    }
    labels[GLOBAL_X] = label;
}
