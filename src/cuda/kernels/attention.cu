// Attention that never stores its scores: softmax(SCALE * Q K^T + Bias) V on tensor cores.
//
// Q(head, query, c) and K(head, key, c) have DEPTH channels, and V(head, key, c) has VALUE_DEPTH.
// A warp takes 16 of the QUERIES through the KEYS a tile at a time, and rescales its sums whenever
// their maximum rises. Bias(head, query, key) counts only if BIASED.
#include "ampere.cuh"
#include "kernel.cuh"

using Half = Q::Stored;

constexpr int TILE = 64;
// The 16 bytes added to each row spread a matrix's rows over all the banks.
constexpr int K_PITCH = 2 * DEPTH + 16, V_PITCH = 2 * VALUE_DEPTH + 16;
constexpr int STAGE_BYTES = TILE * (K_PITCH + V_PITCH);

template <class From, int CHANNELS>
INLINE void fetch_tile(const Args& args, u32 to, Index head, Index first) {
  constexpr int PIECES = CHANNELS / 8;
  UNROLL for (int done = 0; done < TILE * PIECES; done += THREADS) {
    const int key = (done + threadIdx.x) / PIECES, piece = (done + threadIdx.x) % PIECES;
    const Half* from = From::address(args, {head, fn_min(first + key, KEYS - 1)}, piece * 8);
    if (key < TILE) copy_async(to + key * (2 * CHANNELS + 16) + piece * 16, from, first + key < KEYS);
  }
}

/// A row of the scores is spread over four neighbouring lanes.
template <class Combine>
INLINE float across_quad(float value, Combine combine) {
  value = combine(value, __shfl_xor_sync(~0U, value, 1));
  return combine(value, __shfl_xor_sync(~0U, value, 2));
}

KERNEL {
  extern __shared__ __align__(16) char shared[];
  const int lane = threadIdx.x % 32, pair = lane % 4 * 2;
  Index head = blockIdx.x;
  const Index warp_top = peel(head, over_up(QUERIES, THREADS / 2)) * (THREADS / 2) + threadIdx.x / 32 * 16;
  const Index queries[2] = {fn_min(warp_top + lane / 4, QUERIES - 1),
                            fn_min(warp_top + lane / 4 + 8, QUERIES - 1)};
  const auto stage = [&](Index first) { return shared_address(shared) + u32(over(first, TILE) % STAGES) * STAGE_BYTES; };
  const auto fetch = [&](Index first) {
    if (first < KEYS) {
      fetch_tile<K, DEPTH>(args, stage(first), head, first);
      fetch_tile<V, VALUE_DEPTH>(args, stage(first) + TILE * K_PITCH, head, first);
    }
    commit_copies();
  };
  begin();
  UNROLL for (int ahead = 0; ahead < STAGES; ahead++) fetch(ahead * TILE);

  u32 q[DEPTH / 16][4];
  UNROLL for (int c = 0; c < DEPTH / 16; c++) {
    UNROLL for (int i = 0; i < 4; i++) {
      q[c][i] = Q::load(args, {head, queries[i % 2]}, c * 16 + i / 2 * 8 + pair).pair[0];
    }
  }

  float sums[VALUE_DEPTH / 8][4] = {};
  float top[2] = {lowest<float>(), lowest<float>()}, total[2] = {};
  for (Index first = 0; first < KEYS; first += TILE) {
    await_copies<STAGES - 1>();
    __syncthreads();
    const int live = warp_top < QUERIES ? int(fn_min(KEYS - first, Index(TILE))) : 0;

    float scores[TILE / 8][4] = {};
    UNROLL for (int j = 0; j < TILE / 8; j += 2) {
      if (j * 8 >= live) break;
      UNROLL for (int c = 0; c < DEPTH / 16; c++) {
        u32 k[4];
        load_matrices(k, stage(first) + (j * 8 + lane / 16 * 8 + lane % 8) * K_PITCH + c * 32 + lane / 8 % 2 * 16);
        mma(Half{}, scores[j], q[c], k[0], k[1]);
        mma(Half{}, scores[j + 1], q[c], k[2], k[3]);
      }
    }

    UNROLL for (int r = 0; r < 2 && live > 0; r++) {
      float highest = top[r];
      UNROLL for (int i = 0; i < TILE / 4; i++) {
        const int key = i / 2 * 8 + pair + i % 2;
        float& score = scores[i / 2][r * 2 + i % 2];
        score *= SCALE;
        if (BIASED && key < live) score += Bias::load(args, {head, queries[r]}, first + key)[0];
        if (KEYS % TILE != 0 && key >= live) score = lowest<float>();
        highest = fmaxf(highest, score);
      }
      highest = across_quad(highest, [](float a, float b) { return fmaxf(a, b); });
      // A row that has met only masked keys so far must not become NaN by it.
      const float base = highest == lowest<float>() ? 0 : highest;
      const float decay = quick_exp2((top[r] - base) * LOG2_E);
      top[r] = highest;
      total[r] *= decay;
      UNROLL for (int i = 0; i < TILE / 4; i++) {
        float& score = scores[i / 2][r * 2 + i % 2];
        score = quick_exp2((score - base) * LOG2_E);
        total[r] += score;
      }
      UNROLL for (int i = 0; i < VALUE_DEPTH / 4; i++) sums[i / 2][r * 2 + i % 2] *= decay;
    }

    UNROLL for (int j = 0; j < TILE / 8; j += 2) {
      if (j * 8 >= live) break;
      u32 weights[4];
      UNROLL for (int i = 0; i < 4; i++) {
        weights[i] = narrow_pair(Half{}, scores[j + i / 2][i % 2 * 2], scores[j + i / 2][i % 2 * 2 + 1]);
      }
      UNROLL for (int c = 0; c < VALUE_DEPTH / 8; c += 2) {
        u32 v[4];
        load_matrices_transposed(v, stage(first) + TILE * K_PITCH + (j * 8 + lane % 16) * V_PITCH + c * 16 + lane / 16 * 16);
        mma(Half{}, sums[c], weights, v[0], v[1]);
        mma(Half{}, sums[c + 1], weights, v[2], v[3]);
      }
    }
    if (first + STAGES * TILE < KEYS) __syncthreads();
    fetch(first + STAGES * TILE);
  }

  UNROLL for (int r = 0; r < 2; r++) {
    const float sum = across_quad(total[r], [](float a, float b) { return a + b; });
    const float scale = KEYS > 0 ? 1 / sum : 0;
    if (warp_top + lane / 4 + r * 8 >= QUERIES) continue;
    UNROLL for (int c = 0; c < VALUE_DEPTH / 8; c++) {
      const Vector<float, 2> values = {sums[c][r * 2] * scale, sums[c][r * 2 + 1] * scale};
      finish(args, {head, queries[r]}, c * 8 + pair, values);
    }
  }
}
