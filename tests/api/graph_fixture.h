#pragma once

#include "tests/api/fixture.h"

namespace api_test {

using Nodes = std::vector<CUgraphNode>;

inline CUgraph new_graph() {
    CUgraph graph = nullptr;
    OK(cuGraphCreate(&graph, 0));
    return graph;
}

inline CUgraphExec instantiate(CUgraph graph, unsigned flags = 0) {
    CUgraphExec executable = nullptr;
    OK(cuGraphInstantiateWithFlags(&executable, graph, flags));
    return executable;
}

inline Nodes nodes_of(CUgraph graph) {
    size_t count = 0;
    OK(cuGraphGetNodes(graph, nullptr, &count));
    Nodes nodes(count);
    OK(cuGraphGetNodes(graph, nodes.data(), &count));
    return nodes;
}

/// A graph of the work that `submit` puts into the stream.
inline CUgraph capture(CUstream stream, const std::function<void()>& submit) {
    CUgraph graph = nullptr;
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    submit();
    OK(cuStreamEndCapture(stream, &graph));
    return graph;
}

/// The cells' value after one launch on zeroed cells.
inline int result_of(Session& session, CUgraphExec executable) {
    OK(cuMemsetD32Async(session.cells, 0, Session::cell_count, session.stream));
    OK(cuGraphLaunch(executable, session.stream));
    return session.cell_value();
}

}  // namespace api_test
