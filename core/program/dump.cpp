#include "program/dump.hpp"

#include <string_view>
#include <vector>

namespace tokendex {
namespace {

using std::string;
using std::to_string;

string byte_text(uint8_t byte, std::string_view escaped) {
  constexpr std::string_view kHex = "0123456789abcdef";
  const auto letter = static_cast<char>(byte);
  if (byte < ' ' || byte > '~') return {'\\', 'x', kHex[byte >> 4], kHex[byte & 15]};
  return escaped.find(letter) == std::string_view::npos ? string{letter} : string{'\\', letter};
}

string bytes_text(std::span<const ByteRange> ranges) {
  constexpr std::string_view kOfClass = "\\[]^-";
  if (ranges.size() == 1 && ranges[0].first == ranges[0].last) {
    return '\'' + byte_text(ranges[0].first, "\\'") + '\'' +
           (ranges[0].weight > 0 ? " guard " + to_string(ranges[0].weight) : "");
  }
  string text = "[";
  for (const ByteRange& range : ranges) {
    text += byte_text(range.first, kOfClass);
    if (range.last != range.first) text += '-' + byte_text(range.last, kOfClass);
  }
  return text + ']';
}

string counts_text(Counts counts) {
  return '{' + to_string(counts.least) + ',' + (counts.most == kUnbounded ? "" : to_string(counts.most)) +
         '}';
}

string diagram_text(const Diagram& diagram) {
  string text;
  for (const auto& [from, to, member, is_absent] : diagram.arcs) {
    text += "  set " + to_string(from) + (is_absent != 0 ? ": without " : ": with ") + to_string(member) +
            " -> " + to_string(to) + '\n';
  }
  for (const auto& [state, member, counts] : diagram.endings) {
    text += "  set " + to_string(state) + ": whole" +
            (member == kNever ? "" : " with " + to_string(member) + counts_text(counts)) + '\n';
  }
  for (const auto& [key, member] : diagram.precedences) {
    text += "  member " + to_string(member) + " after key " + to_string(key) + '\n';
  }
  return text;
}

}  // namespace

std::string dump(const Program& program) {
  std::vector<string> names(program.spellings.end());  // [spelling]
  string spellings;
  for (SpellingId id = kSpelt + 1; id < names.size(); ++id) {
    std::vector<ByteRange> last_bytes;
    string longer;
    program.spellings.for_each_range(id, [&](const ByteRange& range) {
      if (range.next == kSpelt) return last_bytes.push_back(range);
      longer += " | " + bytes_text({&range, 1}) + ' ' + names[range.next];
    });
    names[id] = longer.empty() ? bytes_text(last_bytes) : 'c' + to_string(id - kFirstSpelling);
    if (longer.empty()) continue;
    spellings +=
        names[id] + " = " + (last_bytes.empty() ? longer.substr(3) : bytes_text(last_bytes) + longer) + '\n';
  }
  const auto label_text = [&](const Edge& edge) -> string {
    const uint32_t label = edge.label();
    switch (edge.kind()) {
      case EdgeKind::kRead:
        return names[label];
      case EdgeKind::kCall: {
        const Call& call = program.calls[label];
        return "call " + to_string(call.start) + (call.counts == Counts{} ? "" : counts_text(call.counts));
      }
      case EdgeKind::kTokens:
        return "tokens " + to_string(program.token_ranges[label].first) + '-' +
               to_string(program.token_ranges[label].last);
      case EdgeKind::kSkip:
        return "skip";
      case EdgeKind::kTake:
        return "take " + to_string(label);
      default:
        return (edge.kind() == EdgeKind::kEos ? "eos " : "special ") + to_string(label);
    }
  };
  std::vector<string> nodes(program.rules.size());  // [rule]
  for (NodeId node = 0; node < program.node_count(); ++node) {
    string ways;
    for (const Edge& edge : program.edges_of(node)) {
      ways += " | " + label_text(edge) + (edge.ticks() ? " tick -> " : " -> ") + to_string(edge.target);
    }
    if (program.nodes[node].accepts()) ways += " | end";
    nodes[program.nodes[node].rule()] +=
        "  " + to_string(node) + ':' + (ways.empty() ? "" : ways.substr(2)) + '\n';
  }
  string text = "start " + to_string(program.start) + '\n';
  for (RuleId id = 0; id < nodes.size(); ++id) {
    if (nodes[id].empty()) continue;
    const Rule& rule = program.rules[id];
    text += "rule " + to_string(id) +
            (rule.is_unordered() ? ", any order\n"
             : rule.stride != 0  ? ", counted\n"
                                 : "\n") +
            nodes[id];
    if (rule.is_unordered()) text += diagram_text(program.diagrams[rule.diagram]);
  }
  return spellings.empty() ? text : text + '\n' + spellings;
}

}  // namespace tokendex
