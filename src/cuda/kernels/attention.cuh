// What the two attention kernels share: softmax(SCALE * Q K^T + Bias) V without storing the scores.
//
// Q(head, query, c) and K(head, key, c) have DEPTH channels, and V(head, key, c) has VALUE_DEPTH.
// Bias(head, query, key) counts only if BIASED. A warp takes 16 of the QUERIES through the KEYS a
// tile at a time, of which STAGES are in shared memory. As the tensor cores lay them out, a thread
// holds two rows of a matrix, and two neighbouring columns out of every eight.
#pragma once

#include "ampere.cuh"
#include "kernel.cuh"

using Half = Q::Stored;

constexpr int TILE = 64;
constexpr int QUERIES_PER_BLOCK = THREADS / 2;

/// Starts to copy ROWS of the `count` rows from `first` on, and zeros for those past the end.
/// `place(row, piece)` is where 16 bytes go.
template <class From, int ROWS, int CHANNELS, class Place>
INLINE void fetch_rows(const Args& args, Index head, Index first, Index count, Place place) {
  constexpr int PIECES = CHANNELS / 8;
  UNROLL for (int done = 0; done < ROWS * PIECES; done += THREADS) {
    const int row = (done + threadIdx.x) / PIECES, piece = (done + threadIdx.x) % PIECES;
    const Half* from = From::address(args, {head, fn_min(first + row, count - 1)}, piece * 8);
    if (ROWS * PIECES % THREADS == 0 || row < ROWS)
      copy_async(place(row, piece), from, first + row < count);
  }
}

/// A thread's two rows of the softmax, whose sums are rescaled whenever their maximum rises.
class RunningSoftmax {
 public:
  INLINE RunningSoftmax(const Args& args) : head(block_number(args)) {
    block_top = peel(head, over_up(QUERIES, QUERIES_PER_BLOCK)) * QUERIES_PER_BLOCK;
  }

  INLINE Index query(int row) const {
    return block_top + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + row * 8;
  }
  static INLINE int column(int i) { return i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2; }

  /// Turns the scores of the keys from `first` on into the left operands of their product with V.
  template <int PANELS, int N>
  INLINE void weigh(const Args& args, Index first, float (&scores)[TILE / 2],
                    u32 (&weights)[TILE / 16][4], float (&sums)[PANELS][N]) {
    // A positive scale keeps the order of the scores, so it can wait for the exponential.
    const bool late = !BIASED && SCALE > 0;
    const float to_power = late ? SCALE * LOG2_E : LOG2_E;
    UNROLL for (int i = 0; i < TILE / 2 && !late; i++) {
      const Row row = {head, fn_min(query(i / 2 % 2), QUERIES - 1)};
      scores[i] *= SCALE;
      if (BIASED) scores[i] += Bias::load(args, row, fn_min(first + column(i), KEYS - 1))[0];
    }
    if (KEYS % TILE != 0 && first + TILE > KEYS) {
      UNROLL for (int i = 0; i < TILE / 2; i++) {
        if (first + column(i) >= KEYS) scores[i] = lowest<float>();
      }
    }
    float highest[2] = {top_[0], top_[1]}, base[2], decay[2];
    UNROLL for (int i = 0; i < TILE / 2; i++) highest[i / 2 % 2] =
        fmaxf(highest[i / 2 % 2], scores[i]);
    UNROLL for (int row = 0; row < 2; row++) {
      highest[row] = across_quad(highest[row], [](float a, float b) { return fmaxf(a, b); });
      // A row that has met only masked keys so far must not become NaN by it.
      base[row] = highest[row] == lowest<float>() ? 0 : highest[row];
      decay[row] = quick_exp2((top_[row] - base[row]) * to_power);
      top_[row] = highest[row];
      total_[row] *= decay[row];
    }
    UNROLL for (int i = 0; i < TILE / 2; i++) {
      const float from = base[i / 2 % 2];
      // A mask may be so large that scaling it first would overflow.
      scores[i] = quick_exp2(BIASED ? (scores[i] - from) * to_power
                                    : scores[i] * to_power - from * to_power);
      total_[i / 2 % 2] += scores[i];
    }
    UNROLL for (int i = 0; i < TILE / 4; i++) weights[i / 4][i % 4] =
        narrow_pair(Half{}, scores[2 * i], scores[2 * i + 1]);
    UNROLL for (int i = 0; i < PANELS * N; i++) sums[i / N][i % N] *= decay[i / 2 % 2];
  }

  template <int PANELS, int N>
  INLINE void store(const Args& args, const float (&sums)[PANELS][N]) const {
    UNROLL for (int row = 0; row < 2; row++) {
      const float total = across_quad(total_[row], [](float a, float b) { return a + b; });
      const float scale = KEYS > 0 ? 1 / total : 0;
      UNROLL for (int i = 2 * row; i < PANELS * N; i += 4) {
        const Vector<float, 2> values = {sums[i / N][i % N] * scale,
                                         sums[i / N][i % N + 1] * scale};
        if (query(row) < QUERIES) finish(args, {head, query(row)}, column(i), values);
      }
    }
  }

  Index head, block_top;

 private:
  template <class Combine>
  static INLINE float across_quad(float value, Combine combine) {
    value = combine(value, __shfl_xor_sync(~0U, value, 1));
    return combine(value, __shfl_xor_sync(~0U, value, 2));
  }

  float top_[2] = {lowest<float>(), lowest<float>()};
  float total_[2] = {};
};
