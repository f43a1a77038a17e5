// A tanh network over many lanes at once, forwards and backwards.
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "steadygrad/core/error.hpp"
#include "steadygrad/networks/kernels.hpp"

namespace steadygrad {

/// Lanes on their way through a network: a column each, and a row for each unit.
struct Tile {
  std::size_t columns, stride;
  double* inputs;
  /// `Layers::rows()` rows.
  float* units;
};

/// The first layer works in double precision, where a bias can cancel a large offset in the inputs.
/// The others work in single precision.
class Layers {
 public:
  /// `theta` has each layer row-major (outputs, inputs + 1), with the bias last unless there is none. With
  /// `relative`, the first output is left out and taken off the others: a softmax needs no more.
  Layers(const std::vector<std::size_t>& widths, std::span<const double> theta, bool bias, bool relative)
      : bias_(bias ? 1 : 0) {
    for (std::size_t depth = 0; depth + 1 < widths.size(); ++depth) {
      Layer& layer = layers_.emplace_back();
      layer.relative = relative && depth + 2 == widths.size();
      layer.inputs = widths[depth];
      layer.outputs = widths[depth + 1] - (layer.relative ? 1 : 0);
      layer.first_parameter = parameters_;
      layer.first_row = rows_;
      parameters_ += widths[depth + 1] * (layer.inputs + bias_);
      rows_ += layer.inputs + 1;
      widest_ = std::max(widest_, layer.outputs);
      largest_ = std::max(largest_, layer.outputs * (layer.inputs + 1));
      if (theta.size() < parameters_)
        refuse("theta has ", theta.size(), " entries, too few for this network.");
      read(layer, theta.subspan(layer.first_parameter), depth == 0);
    }
  }

  [[nodiscard]] std::size_t parameters() const { return parameters_; }
  [[nodiscard]] std::size_t inputs() const { return layers_.front().inputs; }
  [[nodiscard]] std::size_t outputs() const { return layers_.back().outputs; }

  /// Each layer's inputs and a row of ones; the outputs; and room to work backwards.
  [[nodiscard]] std::size_t rows(bool backwards) const {
    return rows_ + outputs() + (backwards ? widest_ : 0);
  }
  [[nodiscard]] float* output_rows(const Tile& tile) const { return tile.units + (rows_ * tile.stride); }

  /// The rows that hold the inputs of a layer.
  [[nodiscard]] std::vector<std::size_t> unit_rows() const {
    std::vector<std::size_t> rows;
    for (const Layer& layer : layers_) {
      for (std::size_t k = 0; k < layer.inputs; ++k) rows.push_back(layer.first_row + k);
    }
    return rows;
  }

  /// Fills in the units and, if they are wanted, the outputs.
  void forward(const Tile& tile, bool with_outputs) const {
    using namespace packets;
    for (std::size_t row = 0; row < inputs(); ++row) {
      std::copy_n(tile.inputs + (row * tile.stride), tile.columns, tile.units + (row * tile.stride));
    }
    for (std::size_t depth = 0; depth + (with_outputs ? 0 : 1) < layers_.size(); ++depth) {
      const Layer& layer = layers_[depth];
      float* const in = tile.units + (layer.first_row * tile.stride);
      const auto finish = [out = in + ((layer.inputs + 1) * tile.stride),
                           hidden = depth + 1 < layers_.size()](std::size_t place, const Floats& sum) {
        store(out + place, hidden ? Eigen::internal::ptanh(sum) : sum);
      };
      const Extent extent{layer.outputs, layer.inputs, tile.columns, tile.stride};
      if (depth == 0) {
        multiply(first_weights_.data(), tile.inputs, extent, finish);
      } else {
        multiply(layer.weights.data(), in, extent, finish);
      }
    }
  }

  /// With slopes in place of the outputs, adds scales[c] times the gradient weighted by row c of `weights` to
  /// sums[k * width + c]. Each layer's slopes serve all the channels, and overwrite its units.
  void backward(const Tile& tile, const float* weights, std::span<const double> scales, std::size_t width,
                double* sums) const {
    using namespace packets;
    const std::size_t stride = tile.stride;
    const auto weighted = [&](const float* slopes, std::size_t rows, std::size_t channel, float* out) {
      for (std::size_t row = 0; row < rows; ++row) {
        for (std::size_t k = 0; k < tile.columns; k += kSize<float>) {
          store(out + (row * stride) + k,
                load(slopes + (row * stride) + k) * load(weights + (channel * stride) + k));
        }
      }
      return out;
    };
    const bool weighs_once = scales.size() == 1;
    if (weighs_once) weighted(output_rows(tile), outputs(), 0, output_rows(tile));
    float* const spare = output_rows(tile) + (outputs() * stride);
    Eigen::ArrayXf gradient(largest_);
    for (std::size_t depth = layers_.size(); depth-- > 0;) {
      const Layer& layer = layers_[depth];
      float* const in = tile.units + (layer.first_row * stride);
      const float* const slopes = in + ((layer.inputs + 1) * stride);
      std::fill_n(in + (layer.inputs * stride), tile.columns, 1.0F);
      for (std::size_t c = 0; c < scales.size(); ++c) {
        correlate(weighs_once ? slopes : weighted(slopes, layer.outputs, c, spare), in,
                  {layer.outputs, layer.inputs + bias_, tile.columns, stride}, gradient.data());
        add(layer, gradient.data(), scales[c], width, sums + c);
      }
      if (depth == 0) break;
      multiply(layer.transposed.data(), slopes, {layer.inputs, layer.outputs, tile.columns, stride},
               [in](std::size_t place, const Floats& sum) {
                 const Floats unit = load(in + place);
                 store(in + place, sum * (1.0F - (unit * unit)));
               });
    }
  }

 private:
  struct Layer {
    std::size_t inputs = 0, outputs = 0, first_parameter = 0, first_row = 0;
    bool relative = false;
    std::vector<float> weights, transposed;
  };

  void read(Layer& layer, std::span<const double> theta, bool is_first) {
    const std::size_t given = layer.inputs + bias_;
    std::vector<double> weights(layer.outputs * (layer.inputs + 1));
    layer.transposed.resize(is_first ? 0 : layer.inputs * (layer.outputs + 1));
    for (std::size_t out = 0; out < layer.outputs; ++out) {
      for (std::size_t in = 0; in < given; ++in) {
        const double weight =
            layer.relative ? theta[((out + 1) * given) + in] - theta[in] : theta[(out * given) + in];
        weights[(out * (layer.inputs + 1)) + in] = weight;
        if (!is_first && in < layer.inputs)
          layer.transposed[(in * (layer.outputs + 1)) + out] = static_cast<float>(weight);
      }
    }
    if (is_first) {
      first_weights_ = std::move(weights);
    } else {
      layer.weights.assign(weights.begin(), weights.end());
    }
  }

  void add(const Layer& layer, const float* gradient, double scale, std::size_t width, double* sums) const {
    const std::size_t given = layer.inputs + bias_;
    double* const first = sums + (layer.first_parameter * width);
    double* const rest = layer.relative ? first + (given * width) : first;
    for (std::size_t k = 0; k < layer.outputs * given; ++k) rest[k * width] += scale * gradient[k];
    for (std::size_t out = 0; layer.relative && out < layer.outputs; ++out) {
      for (std::size_t in = 0; in < given; ++in) first[in * width] -= scale * gradient[(out * given) + in];
    }
  }

  std::size_t bias_, parameters_ = 0, rows_ = 0, widest_ = 0, largest_ = 0;
  std::vector<double> first_weights_;
  std::vector<Layer> layers_;
};

}  // namespace steadygrad
