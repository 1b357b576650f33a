// The names in a dump. docs/dump.md describes the format.
#pragma once

namespace zluda::dumper {

inline constexpr int format_version = 1;

inline constexpr const char* process_prefix = "process-";
inline constexpr const char* launch_prefix = "launch-";
inline constexpr const char* calls_file = "calls.jsonl";
inline constexpr const char* launch_file = "launch.json";
inline constexpr const char* summary_file = "summary.txt";
inline constexpr const char* cut_short_file = "cut-short.txt";
inline constexpr const char* modules_folder = "modules";

}  // namespace zluda::dumper
