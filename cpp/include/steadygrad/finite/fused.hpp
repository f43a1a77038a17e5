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
  /// What a step is reported as: its label, or the edge taken, for an estimator that counts them.
  enum class Report : std::uint8_t { kLabels, kEdges };

  struct Edge {
    std::uint32_t from, to, cell;
    double reward;
  };

  FusedSampler(StepGraph& graph, std::size_t cells, Report report) : report_(report) {
    legend_.size = cells;
    table_.reserve(graph.edges());
    std::vector<std::uint32_t> latest_label(cells, kNone);
    std::vector<std::uint32_t> earlier_label;
    for (std::uint32_t node = 0; node < graph.nodes(); ++node) {
      graph.each_edge(node, [&](double probability, std::uint32_t next, std::uint32_t cell, double reward) {
        table_.add(probability, {next, 0}, label_of(cell, reward, latest_label[cell], earlier_label));
        return true;
      });
      table_.close_row();
      states_.push_back(graph.state_of(node));
      sources_.resize(table_.slots().size(), node);
    }
    // An outcome holds the row that it leads to, which saves each step a look-up.
    for (auto& slot : table_.slots()) {
      for (Row& next : get<kNext>(slot.parts)) next = table_.row(next.first);
    }
    for (const auto& start : graph.starts()) starts_.add(start.probability, table_.row(start.node));
    starts_.close_row();
  }

  [[nodiscard]] StepShape shape() const override {
    return {.size = report_ == Report::kLabels ? legend_.cells.size() : 2 * table_.slots().size(),
            .cells = 1,
            .rewards = false};
  }

  [[nodiscard]] const Legend* legend() const override {
    return report_ == Report::kLabels ? &legend_ : nullptr;
  }

  [[nodiscard]] std::size_t best_lanes() const override { return outgrows_cache() ? 32 : 16; }

  [[nodiscard]] std::uint32_t state(const Chains& chains) const override {
    return states_[sources_[chains.position[0]]];
  }

  [[nodiscard]] std::size_t nodes() const { return states_.size(); }
  [[nodiscard]] std::size_t cells() const { return legend_.size; }

  /// What a reported edge stands for. Several numbers can stand for the same step.
  [[nodiscard]] Edge edge(std::size_t number) const {
    const auto& [next, labels] = table_.slots()[number / 2].parts;
    const std::uint32_t label = labels.at(number % 2);
    return {sources_[number / 2], sources_[next.at(number % 2).first], legend_.cells[label],
            legend_.rewards[label]};
  }

  void start(Chains& chains) const override {
    for (std::size_t lane = 0; lane < chains.lanes; ++lane) {
      const Row row = starts_.draw(0, chains.random());
      chains.position.insert(chains.position.end(), {row.first, row.size});
    }
  }

  void sample(Chains& chains, std::size_t steps, Tape& tape) const override {
    if (report_ == Report::kLabels) {
      advance<Report::kLabels>(chains, steps, tape);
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
      tape.rewards[index] = taken.reward;
      tape.cells[index++] = taken.cell;
    }
  }

 private:
  /// An outcome is the row that it leads to, and a label: a cell and a reward, which many edges share.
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
    std::uint32_t label = latest;
    for (int tried = 0; label != kNone && tried < kLabelsTried; ++tried, label = earlier[label]) {
      if (legend_.rewards[label] == reward) return label;
    }
    legend_.cells.push_back(cell);
    legend_.rewards.push_back(reward);
    earlier.push_back(latest);
    return latest = static_cast<std::uint32_t>(earlier.size() - 1);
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
      const Walk<kReport> walk{table_.slots().data(), &tape.cells[first]};
      if (lanes == 1) {
        walk.one(rows[0], batch);
      } else {
        walk.many(rows.data(), lanes, batch);
      }
    }
    std::memcpy(chains.position.data(), rows.data(), lanes * sizeof(Row));
  }

  template <Report kReport>
  struct Walk {
    const Slot* slots;

    std::uint32_t* cells;

    void record(std::size_t step, std::size_t slot, std::size_t side) const {
      cells[step] = kReport == Report::kLabels ? get<kLabel>(slots[slot].parts)[side] : (2 * slot) + side;
    }

    /// Bound by the number of instructions.
    [[gnu::noinline]] void many(Row* rows, std::size_t lanes, std::span<const std::uint64_t> randoms) const {
      Walk walk = *this;  // a local copy cannot alias what it writes
      for (const std::uint64_t* random = randoms.data(); random != std::to_address(randoms.end());
           random += lanes) {
        const auto step = [&](std::size_t lane) {
          const std::size_t slot = slot_for(rows[lane], random[lane]);
          const std::size_t side = walk.slots[slot].side(random[lane]);
          rows[lane] = get<kNext>(walk.slots[slot].parts)[side];
          walk.record(lane, slot, side);
        };
        std::size_t lane = 0;
        for (; lane + 8 <= lanes; lane += 8) {
#pragma GCC unroll 8
          for (std::size_t k = 0; k < 8; ++k) step(lane + k);
        }
        for (; lane < lanes; ++lane) step(lane);
        walk.cells += lanes;
      }
    }

    /// Bound by latency, so it loads both sides before it knows which it needs.
    [[gnu::noinline]] void one(Row& position, std::span<const std::uint64_t> randoms) const {
      const Walk walk = *this;
      Row row = position;
      for (std::size_t t = 0; t < randoms.size(); ++t) {
        const std::size_t slot = slot_for(row, randoms[t]);
        const std::size_t side = walk.slots[slot].side(randoms[t]);
        const auto [own, lent] =
            std::bit_cast<std::array<std::uint64_t, 2>>(get<kNext>(walk.slots[slot].parts));
        row = std::bit_cast<Row>(lent ^ ((own ^ lent) & (side - 1)));
        walk.record(t, slot, side);
      }
      position = row;
    }
  };

  Report report_;
  Outcomes table_;
  AliasTable<Row> starts_;
  Legend legend_;
  std::vector<std::uint32_t> sources_, states_;
};

/// A fused table takes time to build and depends on the policy. Returns one only if it has at most
/// `most_edges` edges.
inline std::shared_ptr<FusedSampler> fuse(const FiniteModel& model, const TablePolicy& policy,
                                          std::size_t most_edges,
                                          FusedSampler::Report report = FusedSampler::Report::kLabels) {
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
