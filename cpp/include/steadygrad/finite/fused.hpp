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

/// A step goes on the tape as one number, its label. A controller's has two edges, which can only be counted.
class FusedSampler final : public FiniteSampler {
 public:
  /// Edges with the same cell and reward share a label, unless the estimator counts edges.
  enum class Labels : std::uint8_t { kShared, kOnePerEdge };

  struct Edge {
    std::uint32_t from, to, cell;
    double reward;
  };

  FusedSampler(StepGraph& graph, std::size_t cells, Labels labels)
      : shares_labels_(labels == Labels::kShared), edges_per_step_(graph.edges_per_step()) {
    legend_.size = cells;
    table_.reserve(graph.edges());
    std::vector<std::uint32_t> latest_label(cells, kNone);
    std::vector<std::uint32_t> earlier_label;
    for (std::uint32_t node = 0; node < graph.nodes(); ++node) {
      graph.each_edge(node, [&](double probability, std::uint32_t next, std::uint32_t cell, double reward) {
        if (probability > 0)
          table_.add(probability, {next, 0}, label_of(cell, reward, latest_label[cell], earlier_label));
        return true;
      });
      table_.close_row();
      states_.push_back(graph.state_of(node));
      sources_.resize(table_.slots().size(), node);
    }
    // An outcome holds the row that it leads to, which saves each step a look-up.
    for (Slot& slot : table_.slots()) {
      for (Row& next : get<kNext>(slot.parts)) next = table_.row(next.first);
    }
    for (const auto& start : graph.starts()) starts_.add(start.probability, table_.row(start.node));
    starts_.close_row();
  }

  [[nodiscard]] StepShape shape() const override {
    return {.size = legend_.cells.size(), .cells = edges_per_step_, .rewards = false};
  }
  [[nodiscard]] const Legend* legend() const override { return shares_labels_ ? &legend_ : nullptr; }
  [[nodiscard]] std::size_t best_lanes() const override { return outgrows_cache() ? 32 : 16; }
  [[nodiscard]] std::uint32_t state(const Chains& chains) const override {
    return states_[sources_[chains.position[0]]];
  }
  [[nodiscard]] std::size_t nodes() const { return states_.size(); }
  [[nodiscard]] std::size_t cells() const { return legend_.size; }

  /// What a label stands for, where each edge has its own.
  [[nodiscard]] Edge edge(std::size_t label) const {
    const Row next = get<kNext>(table_.slots()[label].parts)[0];
    return {sources_[label], sources_[next.first], legend_.cells[label], legend_.rewards[label]};
  }

  void start(Chains& chains) const override {
    for (std::size_t lane = 0; lane < chains.lanes; ++lane) {
      const Row row = starts_.draw(0, chains.random());
      chains.position.insert(chains.position.end(), {row.first, row.size});
    }
  }

  void sample(Chains& chains, std::size_t steps, Tape& tape) const override {
    const std::size_t lanes = tape.lanes;
    const std::size_t chunk = std::max<std::size_t>(1, kRandomsAtOnce / lanes);
    std::vector<std::uint64_t> randoms(chunk * lanes);
    std::vector<Row> rows(lanes);
    std::memcpy(rows.data(), chains.position.data(), lanes * sizeof(Row));
    for (std::size_t done = 0, first = tape.extend(steps); done < steps;
         done += chunk, first += chunk * lanes) {
      const std::span<std::uint64_t> batch(randoms.data(), std::min(chunk, steps - done) * lanes);
      for (int column = 0; column < edges_per_step_; ++column) {
        std::uint32_t* const labels = &(column == 0 ? tape.cells : tape.second_cells)[first];
        chains.random.fill(batch);
        if (lanes == 1) {
          rows[0] = walk_one(rows[0], batch, labels);
        } else {
          walk_many(rows.data(), lanes, batch, labels);
        }
      }
    }
    std::memcpy(chains.position.data(), rows.data(), lanes * sizeof(Row));
  }

  void follow(Chains& chain, std::span<std::uint32_t> states, Tape& tape) const override {
    Row row{chain.position[0], chain.position[1]};
    for (std::size_t index = tape.extend(states.size()); std::uint32_t& left : states) {
      const std::uint64_t random = chain.random();
      const std::size_t slot = slot_for(row, random);
      const std::uint32_t label = table_.slots()[slot].outcome<kLabel>(random);
      left = states_[sources_[slot]];
      tape.rewards[index] = legend_.rewards[label];
      tape.cells[index++] = legend_.cells[label];
      row = table_.slots()[slot].outcome<kNext>(random);
    }
    chain.position = {row.first, row.size};
  }

 private:
  /// An outcome is the row that it leads to, and a label.
  using Outcomes = AliasTable<Row, std::uint32_t>;
  using Slot = Outcomes::Slot;
  static constexpr std::size_t kNext = 0;
  static constexpr std::size_t kLabel = 1;
  static constexpr std::uint32_t kNone = ~0U;
  static constexpr std::size_t kRandomsAtOnce = 512;
  static constexpr int kLabelsTried = 8;

  [[nodiscard]] bool outgrows_cache() const { return table_.slots().size_bytes() > (std::size_t{1} << 19U); }

  /// Looks among the cell's latest labels, which `earlier` links, before it makes a new one.
  std::uint32_t label_of(std::uint32_t cell, double reward, std::uint32_t& latest,
                         std::vector<std::uint32_t>& earlier) {
    std::uint32_t label = shares_labels_ ? latest : kNone;
    for (int tried = 0; label != kNone && tried < kLabelsTried; ++tried, label = earlier[label]) {
      if (legend_.rewards[label] == reward) return label;
    }
    legend_.cells.push_back(cell);
    legend_.rewards.push_back(reward);
    earlier.push_back(latest);
    return latest = static_cast<std::uint32_t>(earlier.size() - 1);
  }

  /// Bound by the number of instructions.
  [[gnu::noinline]] void walk_many(Row* rows, std::size_t lanes, std::span<const std::uint64_t> randoms,
                                   std::uint32_t* labels) const {
    const Slot* const slots = table_.slots().data();
    for (const std::uint64_t* random = randoms.data(); random != std::to_address(randoms.end());
         random += lanes, labels += lanes) {
      const auto step = [&](std::size_t lane) {
        const Slot& slot = slots[slot_for(rows[lane], random[lane])];
        const std::size_t side = slot.side(random[lane]);
        rows[lane] = get<kNext>(slot.parts)[side];
        labels[lane] = get<kLabel>(slot.parts)[side];
      };
      std::size_t lane = 0;
      for (; lane + 16 <= lanes; lane += 16) {
#pragma GCC unroll 16
        for (std::size_t k = 0; k < 16; ++k) step(lane + k);
      }
      for (; lane < lanes; ++lane) step(lane);
    }
  }

  /// Bound by latency, so it loads both sides before it knows which it needs.
  [[gnu::noinline]] Row walk_one(Row row, std::span<const std::uint64_t> randoms,
                                 std::uint32_t* labels) const {
    const Slot* const slots = table_.slots().data();
    for (const std::uint64_t random : randoms) {
      const Slot& slot = slots[slot_for(row, random)];
      const std::size_t side = slot.side(random);
      const auto [own, lent] = std::bit_cast<std::array<std::uint64_t, 2>>(get<kNext>(slot.parts));
      row = std::bit_cast<Row>(lent ^ ((own ^ lent) & (side - 1)));
      *labels++ = get<kLabel>(slot.parts)[side];
    }
    return row;
  }

  bool shares_labels_;
  int edges_per_step_;
  Outcomes table_;
  AliasTable<Row> starts_;
  Legend legend_;
  std::vector<std::uint32_t> sources_, states_;
};

/// A fused table takes time to build and depends on the policy. Returns one only if it has at most
/// `most_edges` edges.
inline std::shared_ptr<FusedSampler> fuse(const FiniteModel& model, const TablePolicy& policy,
                                          std::size_t most_edges,
                                          FusedSampler::Labels labels = FusedSampler::Labels::kShared) {
  policy.check_against(model);
  if (most_edges == 0) return nullptr;
  if (policy.has_memory() &&
      (labels == FusedSampler::Labels::kShared || StepGraph::places(model, policy) > most_edges))
    return nullptr;
  StepGraph graph(model, policy, most_edges);
  if (graph.edges() > most_edges) return nullptr;
  return std::make_shared<FusedSampler>(graph, policy.cells(model), labels);
}

/// The largest fused table that a run of this length repays. Past the last cache, none does.
inline std::size_t edges_worth_fusing(std::uint64_t steps) {
  return std::min<std::uint64_t>(steps / 8, std::uint64_t{1} << 20U);
}

}  // namespace steadygrad
