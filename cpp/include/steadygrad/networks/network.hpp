// Linear and tanh policies, with a softmax head for finite actions and a Gaussian one for vectors.
#pragma once

#include <cstring>

#include "steadygrad/networks/layers.hpp"
#include "steadygrad/networks/softmax.hpp"
#include "steadygrad/simulators/actor.hpp"
#include "steadygrad/simulators/noise.hpp"

namespace steadygrad {

struct Network {
  /// The widths of the hidden layers: none for a linear policy.
  std::vector<std::size_t> hidden;
  /// Each layer row-major (outputs, inputs + 1) with its bias last, then a Gaussian's log scales. A linear
  /// policy on finite observations has no bias.
  std::vector<double> theta;
  /// For finite observations, a row for each. Without it they are one-hot.
  std::vector<double> features = {};  // NOLINT(readability-redundant-member-init): lets callers leave it out
  /// Hold each step's units until its rewards are in. Otherwise they are worked out again, which is slower
  /// but lets a long horizon hold little memory.
  bool keeps_units = true;
};

/// A step's record is its units, or else its observation in double precision, and its outputs' slopes.
class NetworkActor final : public Actor, public PullBack {
 public:
  NetworkActor(const EnvironmentShape& environment, const Network& network)
      : sizes_(environment),
        features_(network.features),
        layers_(widths(environment, network), network.theta,
                environment.observations == 0 || !network.hidden.empty(), environment.actions > 0) {
    if (network.theta.size() != layers_.parameters() + sizes_.action_size) {
      refuse("theta has ", network.theta.size(), " entries, but this network has ",
             layers_.parameters() + sizes_.action_size, ".");
    }
    for (const double log_scale : std::span(network.theta).last(sizes_.action_size)) {
      if (!(std::abs(log_scale) <= 40)) refuse("A log scale is ", log_scale, ". Keep it from -40 to 40.");
      scales_.push_back(std::exp(log_scale));
    }
    if (sizes_.observations == 0 && (network.keeps_units || network.hidden.empty())) {
      kept_rows_ = layers_.unit_rows();
    } else {
      observation_floats_ = 2 * sizes_.observation_rows();
    }
    for (std::size_t row = layers_.rows(false) - layers_.outputs(); row < layers_.rows(false); ++row)
      kept_rows_.push_back(row);
  }

  [[nodiscard]] StepShape shape() const override {
    return {.size = layers_.parameters() + scales_.size(), .record = observation_floats_ + kept_rows_.size()};
  }

  [[nodiscard]] const PullBack* pull_back() const override { return this; }

  void act(const Lanes& lanes, Chains& chains, Tape& tape, std::size_t time,
           Scratch& scratch) const override {
    const std::size_t count = lanes.count;
    const std::size_t stride = packets::padded(count);
    scratch.reserve(layers_.inputs() * stride, (layers_.rows(false) + 1 + sizes_.actions) * stride);
    Tile tile{stride, stride, scratch.doubles.data(), scratch.floats.data()};
    float* record = &tape.records[time * count * tape.shape.record];
    const bool reads_in_place = observation_floats_ == 0 && lanes.stride == stride;
    for (std::size_t row = 0; row < sizes_.observation_rows(); ++row) {
      const double* const values = lanes.observations + (row * lanes.stride);
      check_observations(values, count, row);
      if (!reads_in_place) std::copy_n(values, count, tile.inputs + (row * stride));
      if (observation_floats_ > 0) std::memcpy(record + (2 * row * count), values, count * sizeof(double));
    }
    if (reads_in_place) tile.inputs = lanes.observations;
    look_up_features(tile, count);
    layers_.forward(tile, true);
    float* const outputs = layers_.output_rows(tile);
    check_outputs(outputs, count, stride);
    if (sizes_.actions > 0) {
      draw_choices(lanes, chains.random, outputs, stride);
    } else {
      draw_vectors(lanes, chains.random, outputs, stride);
    }
    record += observation_floats_ * count;
    for (const std::size_t row : kept_rows_) {
      packets::copy(tile.units + (row * stride), count, std::exchange(record, record + count));
    }
  }

  void add(const Tape& tape, std::size_t steps, std::span<const double> weights, std::size_t channels,
           std::size_t width, std::span<double> sums) const override {
    const std::size_t lanes = tape.lanes;
    // A small network's tile fits the first cache. A large one's is longer, to repay its sums across lanes.
    const std::size_t best_columns = layers_.rows(true) <= 48 ? 256 : 512;
    const std::size_t at_once = std::clamp<std::size_t>(best_columns / lanes, 1, steps);
    // An odd number of packets keeps the rows out of each other's cache sets.
    const std::size_t stride = packets::padded(at_once * lanes) | packets::kSize<float>;
    Scratch scratch;
    scratch.reserve(layers_.inputs() * stride, (layers_.rows(true) + channels) * stride);
    float* const scaled = scratch.floats.data() + (layers_.rows(true) * stride);
    std::vector<double> scales(channels);
    for (std::size_t first = 0; first < steps; first += at_once) {
      const std::size_t count = std::min(at_once, steps - first) * lanes;
      const Tile tile{packets::padded(count), stride, scratch.doubles.data(), scratch.floats.data()};
      for (std::size_t time = first, column = 0; column < count; ++time, column += lanes) {
        read_record(tape, time, tile, column);
      }
      // Columns that only fill the last packet must not hold an earlier tile's slopes.
      for (std::size_t row = 0; count < tile.columns && row < layers_.rows(false); ++row) {
        std::fill_n(tile.units + (row * stride) + count, tile.columns - count, 0.0F);
      }
      for (std::size_t c = 0; c < channels; ++c) {
        const auto convert = [&](auto step) {
          return to_floats(&weights[(first * lanes * width) + c], step, count, scaled + (c * stride));
        };
        scales[c] = width == 1 ? convert(std::integral_constant<std::size_t, 1>{}) : convert(width);
        std::fill_n(scaled + (c * stride) + count, tile.columns - count, 0.0F);
      }
      add_log_scales(tile, scaled, scales, width, sums.data());
      look_up_features(tile, count);
      if (observation_floats_ > 0) layers_.forward(tile, false);
      layers_.backward(tile, scaled, scales, width, sums.data());
    }
    if (!packets::all_within(sums.data(), sums.size(), -1e150, 1e150)) refuse_overflow("gradient");
  }

 private:
  static constexpr double kLargestInput = 1e30;

  static std::vector<std::size_t> widths(const EnvironmentShape& sizes, const Network& network) {
    const bool tabled = sizes.observations > 0 && !network.features.empty();
    std::vector<std::size_t> all{tabled ? network.features.size() / sizes.observations
                                        : sizes.observations + sizes.observation_size};
    for (const std::size_t width : network.hidden) all.push_back(width);
    all.push_back(sizes.actions + sizes.action_size);
    return all;
  }

  [[noreturn]] static void refuse_overflow(const char* what) {
    refuse("The network's ", what,
           " overflowed. Scale the observations down, or use a smaller theta. If the "
           "state grows without bound, the system is unstable under this policy.");
  }

  void check_observations(const double* values, std::size_t count, std::size_t row) const {
    for (std::size_t i = 0; sizes_.observations > 0 && i < count; ++i)
      checked_index(values[i], sizes_.observations);
    if (packets::all_within(values, count, -kLargestInput, kLargestInput)) return;
    while (std::abs(*values) <= kLargestInput) ++values;
    refuse("Component ", row, " of an observation is ", *values, ". It must be a number of size at most ",
           kLargestInput, ". If it grew that large, the system is unstable under this policy.");
  }

  void check_outputs(const float* outputs, std::size_t count, std::size_t stride) const {
    for (std::size_t row = 0; row < layers_.outputs(); ++row, outputs += stride) {
      std::uint32_t finite = 0;
      for (std::size_t i = 0; i < count; ++i) finite += std::abs(outputs[i]) <= 1e38F ? 1 : 0;
      if (finite != count) refuse_overflow("output");
    }
  }

  /// From a step's record to the tile, starting at `column`.
  void read_record(const Tape& tape, std::size_t time, const Tile& tile, std::size_t column) const {
    const std::size_t lanes = tape.lanes;
    const float* record = &tape.records[time * lanes * tape.shape.record];
    for (std::size_t row = 0; 2 * row < observation_floats_; ++row, record += 2 * lanes) {
      std::memcpy(tile.inputs + (row * tile.stride) + column, record, lanes * sizeof(double));
    }
    for (const std::size_t row : kept_rows_) {
      packets::copy(std::exchange(record, record + lanes), lanes, tile.units + (row * tile.stride) + column);
    }
  }

  /// Replaces finite observations, which are in the first row.
  void look_up_features(const Tile& tile, std::size_t count) const {
    for (std::size_t i = 0; sizes_.observations > 0 && i < count; ++i) {
      const auto seen = static_cast<std::size_t>(tile.inputs[i]);
      for (std::size_t row = 0; row < layers_.inputs(); ++row) {
        tile.inputs[(row * tile.stride) + i] =
            features_.empty() ? static_cast<double>(row == seen) : features_[(seen * layers_.inputs()) + row];
      }
    }
  }

  /// Leaves the slopes in place of the outputs.
  void draw_choices(const Lanes& lanes, Random& random, float* outputs, std::size_t stride) const {
    using namespace packets;
    float* const draws = outputs + (layers_.outputs() * stride);
    float* const allowed = draws + stride;
    if (sizes_.masks) {
      std::fill_n(draws, lanes.count, 0.0F);
      for (std::size_t a = 0; a < sizes_.actions; ++a) {
        each(lanes.count, [&](std::size_t i) {
          draws[i] += allowed[(a * stride) + i] = lanes.allowed[(a * lanes.stride) + i] != 0 ? 1.0F : 0.0F;
        });
      }
      if (std::count(draws, draws + lanes.count, 0.0F) > 0) refuse_empty_mask();
    }
    draw_uniform(random, draws, lanes.count);
    for (std::size_t k = 0; k < stride; k += kSize<float>) {
      store(draws + k, draw_softmax(outputs + k, sizes_.masks ? allowed + k : nullptr, layers_.outputs(),
                                    stride, load(draws + k)));
    }
    std::copy_n(draws, lanes.count, lanes.actions);
  }

  /// Leaves the standard normal noise in place of the outputs.
  void draw_vectors(const Lanes& lanes, Random& random, float* outputs, std::size_t stride) const {
    for (std::size_t row = 0; row < scales_.size(); ++row, outputs += stride) {
      double* const actions = lanes.actions + (row * lanes.stride);
      std::copy_n(outputs, lanes.count, actions);
      draw_normal(random, outputs, lanes.count);
      packets::each(lanes.count,
                    [&, scale = scales_[row]](std::size_t i) { actions[i] += scale * outputs[i]; });
    }
  }

  /// Divides by the largest weight, which it returns, so that rewards of any scale fit a float.
  static double to_floats(const double* weights, auto width, std::size_t count, float* out) {
    // Sizes are ordered as their bits are, and compilers vectorise a maximum of integers.
    auto largest = std::bit_cast<std::int64_t>(1e-300);
    for (std::size_t k = 0; k < count; ++k)
      largest = std::max(largest, std::bit_cast<std::int64_t>(std::abs(weights[k * width])));
    const auto scale = std::bit_cast<double>(largest);
    for (std::size_t k = 0; k < count; ++k) out[k] = static_cast<float>(weights[k * width] * (1 / scale));
    return scale;
  }

  /// Also turns a Gaussian's noise into the slopes of its means.
  void add_log_scales(const Tile& tile, const float* weights, std::span<const double> scales,
                      std::size_t width, double* sums) const {
    for (std::size_t row = 0; row < scales_.size(); ++row) {
      auto noise = Eigen::ArrayXf::Map(layers_.output_rows(tile) + (row * tile.stride), tile.columns);
      for (std::size_t c = 0; c < scales.size(); ++c) {
        const auto weight = Eigen::ArrayXf::Map(weights + (c * tile.stride), tile.columns);
        sums[((layers_.parameters() + row) * width) + c] += scales[c] * (weight * (noise.square() - 1)).sum();
      }
      noise *= static_cast<float>(1 / scales_[row]);
    }
  }

  EnvironmentShape sizes_;
  std::vector<double> features_;
  Layers layers_;
  std::vector<double> scales_;
  std::size_t observation_floats_ = 0;
  std::vector<std::size_t> kept_rows_;
};

}  // namespace steadygrad
