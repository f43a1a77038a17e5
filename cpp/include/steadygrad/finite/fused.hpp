// Draws a whole step at once, from a table of the edges of a `StepGraph`.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <vector>

#include "steadygrad/finite/graph.hpp"
#include "steadygrad/finite/sampler.hpp"

namespace steadygrad {

class FusedSampler final : public FiniteSampler {
 public:
  /// What a step is reported as: the policy's cell, or the edge taken, for an estimator that counts them.
  enum class Report : std::uint8_t { kCells, kEdges };

  struct Edge {
    std::uint32_t from, to, cell;
    double reward;
  };

  FusedSampler(StepGraph& graph, std::size_t cells, Report report) : cells_(cells), report_(report) {
    table_.reserve(graph.edges());
    std::vector<std::uint32_t> latest_label(cells, 0);
    for (std::uint32_t node = 0; node < graph.nodes(); ++node) {
      graph.each_edge(node, [&](double probability, std::uint32_t next, std::uint32_t cell, double reward) {
        table_.add(probability, {{next, 0}, label_of(cell, reward, latest_label[cell])});
        return true;
      });
      table_.close_row();
      states_.push_back(graph.state_of(node));
      sources_.resize(table_.slots().size(), node);
    }
    // An outcome holds the row that it leads to, which saves each step a look-up.
    for (auto& slot : table_.slots()) {
      for (Outcome& outcome : slot.outcomes) outcome.next = table_.row(outcome.next.first);
    }
    for (const auto& start : graph.starts()) starts_.add(start.probability, table_.row(start.node));
    starts_.close_row();
  }

  [[nodiscard]] StepShape shape() const override {
    return {.size = report_ == Report::kCells ? cells_ : 2 * table_.slots().size(), .cells = 1};
  }

  [[nodiscard]] std::size_t best_lanes() const override { return outgrows_cache() ? 32 : 16; }

  [[nodiscard]] std::uint32_t state(const Chains& chains) const override {
    return states_[sources_[chains.position[0]]];
  }

  [[nodiscard]] std::size_t nodes() const { return states_.size(); }
  [[nodiscard]] std::size_t cells() const { return cells_; }

  /// What a reported edge stands for. Several numbers can stand for the same step.
  [[nodiscard]] Edge edge(std::size_t number) const {
    const Outcome outcome = table_.slots()[number / 2].outcomes[number % 2];
    const Label& label = labels_[outcome.label];
    return {sources_[number / 2], sources_[outcome.next.first], label.cell, label.reward};
  }

  void start(Chains& chains) const override {
    for (std::size_t lane = 0; lane < chains.lanes; ++lane) {
      const Row row = starts_.draw(0, chains.random());
      chains.position.insert(chains.position.end(), {row.first, row.size});
    }
  }

  void sample(Chains& chains, std::size_t steps, Tape& tape) const override {
    if (report_ == Report::kCells) {
      advance<Report::kCells>(chains, steps, tape);
    } else {
      advance<Report::kEdges>(chains, steps, tape);
    }
  }

  void follow(Chains& chain, std::span<std::uint32_t> states, Tape& tape) const override {
    std::size_t index = tape.length;
    advance<Report::kEdges>(chain, states.size(), tape);
    for (std::uint32_t& left : states) {
      const Edge taken = edge(tape.cells[index]);
      left = states_[taken.from];
      tape.cells[index++] = taken.cell;
    }
  }

 private:
  struct Outcome {
    Row next;
    std::uint32_t label;
  };

  /// Most edges share a cell and a reward with many others, so those stay in a small table of their own.
  struct Label {
    double reward;
    std::uint32_t cell, earlier;
  };

  using Slot = AliasTable<Outcome>::Slot;
  static constexpr std::size_t kRandomsAtOnce = 512;
  static constexpr int kLabelsTried = 8;

  [[nodiscard]] bool outgrows_cache() const { return table_.slots().size_bytes() > (std::size_t{1} << 19U); }

  std::uint32_t label_of(std::uint32_t cell, double reward, std::uint32_t& latest) {
    std::uint32_t label = latest;
    for (int tried = 0; label != 0 && tried < kLabelsTried; ++tried, label = labels_[label].earlier) {
      if (labels_[label].reward == reward) return label;
    }
    labels_.push_back({reward, cell, latest});
    return latest = static_cast<std::uint32_t>(labels_.size() - 1);
  }

  template <Report kReport>
  void advance(Chains& chains, std::size_t steps, Tape& tape) const {
    const std::size_t lanes = tape.lanes;
    const std::size_t chunk = std::max<std::size_t>(1, kRandomsAtOnce / lanes);
    std::vector<std::uint64_t> randoms(chunk * lanes);
    std::vector<Row> rows(lanes);
    std::memcpy(rows.data(), chains.position.data(), lanes * sizeof(Row));
    for (std::size_t done = 0, first = tape.extend(steps); done < steps;
         done += chunk, first += chunk * lanes) {
      const std::span<std::uint64_t> batch(randoms.data(), std::min(chunk, steps - done) * lanes);
      chains.random.fill(batch);
      if (lanes == 1) {
        walk_one<kReport>(rows[0], batch, &tape.cells[first], &tape.rewards[first]);
      } else {
        walk_many<kReport>(rows, batch, &tape.cells[first], &tape.rewards[first]);
      }
    }
    std::memcpy(chains.position.data(), rows.data(), lanes * sizeof(Row));
  }

  /// Bound by the number of instructions.
  template <Report kReport>
  [[gnu::noinline]] void walk_many(std::span<Row> rows, std::span<const std::uint64_t> randoms,
                                   std::uint32_t* __restrict cells, double* __restrict rewards) const {
    const Slot* const slots = table_.slots().data();
    const Label* const labels = labels_.data();
    const std::size_t lanes = rows.size();
    for (; !randoms.empty(); randoms = randoms.subspan(lanes), cells += lanes, rewards += lanes) {
#pragma GCC unroll 4
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        const Pick picked = pick(rows[lane], randoms[lane]);
        const std::size_t side = slots[picked.slot].side(picked.rest);
        const Outcome& outcome = slots[picked.slot].outcomes[side];
        const Label& label = labels[outcome.label];
        rows[lane] = outcome.next;
        rewards[lane] = label.reward;
        cells[lane] = kReport == Report::kCells ? label.cell : (2 * picked.slot) + side;
      }
    }
  }

  /// Bound by latency, so it loads both sides before it knows which it needs.
  template <Report kReport>
  [[gnu::noinline]] void walk_one(Row& position, std::span<const std::uint64_t> randoms,
                                  std::uint32_t* __restrict cells, double* __restrict rewards) const {
    const Slot* const slots = table_.slots().data();
    const Label* const labels = labels_.data();
    Row row = position;
    for (std::size_t t = 0; t < randoms.size(); ++t) {
      const Pick picked = pick(row, randoms[t]);
      const Slot& slot = slots[picked.slot];
      const std::size_t side = slot.side(picked.rest);
      const auto kept = std::bit_cast<std::uint64_t>(slot.outcomes[0].next);
      const auto lent = std::bit_cast<std::uint64_t>(slot.outcomes[1].next);
      row = std::bit_cast<Row>(lent ^ ((kept ^ lent) & (side - 1)));
      const Label& label = labels[slot.outcomes[side].label];
      rewards[t] = label.reward;
      cells[t] = kReport == Report::kCells ? label.cell : (2 * picked.slot) + side;
    }
    position = row;
  }

  std::size_t cells_;
  Report report_;
  AliasTable<Outcome> table_;
  AliasTable<Row> starts_;
  Table<Label> labels_{Label{}};  // label 0 stands for none
  std::vector<std::uint32_t> sources_, states_;
};

/// A fused table takes time to build and depends on the policy. Returns one only if it has at most
/// `most_edges` edges.
inline std::shared_ptr<FusedSampler> fuse(const FiniteModel& model, const TablePolicy& policy,
                                          std::size_t most_edges,
                                          FusedSampler::Report report = FusedSampler::Report::kCells) {
  policy.check_against(model);
  if (policy.has_memory() || most_edges == 0) return nullptr;
  StepGraph graph(model, policy, most_edges);
  if (graph.edges() > most_edges) return nullptr;
  return std::make_shared<FusedSampler>(graph, policy.cells(model), report);
}

/// The largest fused table that a run of this length repays. Past the last cache, none does.
inline std::size_t edges_worth_fusing(std::uint64_t steps) {
  return std::min<std::uint64_t>(steps / 8, std::uint64_t{1} << 20U);
}

}  // namespace steadygrad
