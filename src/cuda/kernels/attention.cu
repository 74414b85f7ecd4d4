// Attention with warp-wide products, for any card.
#include "attention.cuh"

// The 16 bytes added to each row spread a matrix's rows over all the banks.
constexpr int K_PITCH = 2 * DEPTH + 16, V_PITCH = 2 * VALUE_DEPTH + 16;

KERNEL {
  extern __shared__ __align__(16) char shared[];
  const int lane = threadIdx.x % 32;
  RunningSoftmax softmax(args);
  const auto keys_at = [&](Index first) {
    return shared_address(shared) +
           u32(modulo(over(first, TILE), STAGES)) * TILE * (K_PITCH + V_PITCH);
  };
  const auto fetch = [&](Index first) {
    const u32 keys = keys_at(first), values = keys + TILE * K_PITCH;
    if (first < KEYS) {
      fetch_rows<K, TILE, DEPTH>(args, softmax.head, first, KEYS, [&](int row, int piece) {
        return keys + row * K_PITCH + piece * 16;
      });
      fetch_rows<V, TILE, VALUE_DEPTH>(args, softmax.head, first, KEYS, [&](int row, int piece) {
        return values + row * V_PITCH + piece * 16;
      });
    }
    commit_copies();
  };
  begin();
  UNROLL for (int ahead = 0; ahead < STAGES; ahead++) fetch(ahead * TILE);
  u32 q[DEPTH / 16][4];
  UNROLL for (int i = 0; i < DEPTH / 4; i++) {
    const Row row = {softmax.head, fn_min(softmax.query(i % 2), QUERIES - 1)};
    q[i / 4][i % 4] = Q::load(args, row, softmax.column(2 * i)).pair[0];
  }

  float sums[1][VALUE_DEPTH / 2] = {};
  for (Index first = 0; first < KEYS; first += TILE) {
    const u32 keys = keys_at(first), values = keys + TILE * K_PITCH;
    await_copies<STAGES - 1>();
    __syncthreads();

    float scores[TILE / 2] = {};
    UNROLL for (int c = 0; c < DEPTH / 16; c++) {
      UNROLL for (int j = 0; j < TILE / 16; j++) {
        u32 k[4];
        load_matrices(
            k, keys + (j * 16 + lane / 16 * 8 + lane % 8) * K_PITCH + c * 32 + lane / 8 % 2 * 16);
        mma(Half{}, scores + 8 * j, q[c], k[0], k[1]);
        mma(Half{}, scores + 8 * j + 4, q[c], k[2], k[3]);
      }
    }
    u32 weights[TILE / 16][4];
    softmax.weigh(args, first, scores, weights, sums);
    UNROLL for (int j = 0; j < TILE / 16; j++) {
      UNROLL for (int c = 0; c < VALUE_DEPTH / 16; c++) {
        u32 v[4];
        load_matrices_transposed(v,
                                 values + (j * 16 + lane % 16) * V_PITCH + c * 32 + lane / 16 * 16);
        mma(Half{}, sums[0] + 8 * c, weights[j], v[0], v[1]);
        mma(Half{}, sums[0] + 8 * c + 4, weights[j], v[2], v[3]);
      }
    }
    if (first + STAGES * TILE < KEYS) __syncthreads();
    fetch(first + STAGES * TILE);
  }
  softmax.store(args, sums);
}
