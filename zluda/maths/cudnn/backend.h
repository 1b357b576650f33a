// The descriptors of the backend API, and the graphs of operations that they describe.
#pragma once

#include <cstring>
#include <map>
#include <memory>

#include "zluda/maths/cudnn/descriptors.h"

namespace zluda::maths {

class Graph;

/// A bag of attributes. It holds copies of the descriptors that it is given, so the program may destroy those.
struct Descriptor {
    using Name = cudnnBackendAttributeName_t;
    struct Attribute {
        cudnnBackendAttributeType_t type;
        Index count = 0;
        std::vector<std::byte> bytes;
        std::vector<std::shared_ptr<const Descriptor>> descriptors;
    };

    cudnnBackendDescriptorType_t type;
    std::map<Name, Attribute> attributes;
    bool is_final = false;
    std::shared_ptr<const Graph> graph;  ///< that it is, or belongs to

    /// Throws unless it has been set.
    const Attribute& attribute(Name name) const;
    const Descriptor& child(Name name, cudnnBackendDescriptorType_t expected) const;

    template <typename T>
    std::vector<T> all(Name name) const {
        const Attribute& found = attribute(name);
        require(found.bytes.size() == found.count * sizeof(T), "an attribute was given with the wrong type");
        std::vector<T> values(found.count);
        if (found.count > 0) std::memcpy(values.data(), found.bytes.data(), found.bytes.size());
        return values;
    }
    template <typename T>
    T one(Name name) const {
        require(attribute(name).count == 1, "an attribute does not have one element");
        return all<T>(name)[0];
    }
    template <typename T>
    T one_or(Name name, T usual) const {
        return attributes.contains(name) ? one<T>(name) : usual;
    }
    /// It may have been given as a float or as a double.
    double real_or(Name name, double usual) const;
};

/// Throws unless a tensor's or an operation's descriptor is complete and can be run.
void check_tensor(const Descriptor& tensor);
void check_operation(const Descriptor& operation);

std::shared_ptr<const Graph> make_graph(const Descriptor& operation_graph);
/// Runs the operations one after another, with virtual tensors in scratch memory.
void run_graph(const Graph& graph, Work& work, std::map<int64_t, Address> pointers);

}  // namespace zluda::maths
