// Attention with warpgroup-wide products. Shared memory holds Q, and then the stages of K and V, in
// panels of 64 channels whose rows are swizzled. Both depths are multiples of 64.
#include "hopper.cuh"
// After the wrappers, whose parameters share names with a group's macros.
#include "attention.cuh"

constexpr int PANEL_BYTES = TILE * 128, Q_PANEL_BYTES = QUERIES_PER_BLOCK * 128;
constexpr int K_PANELS = DEPTH / 64, V_PANELS = VALUE_DEPTH / 64;

template <class From, int ROWS, int CHANNELS>
INLINE void fetch_panels(const Args& args, u32 to, Index head, Index first, Index count) {
  fetch_rows<From, ROWS, CHANNELS>(args, head, first, count, [&](int row, int piece) {
    return to + (piece / 8 * ROWS + row) * 128 + (piece % 8 ^ row % 8) * 16;
  });
}

KERNEL {
  extern __shared__ __align__(1024) char shared[];
  const u32 queries = shared_address(shared);
  const u32 own_queries = queries + __shfl_sync(~0U, threadIdx.x / 128, 0) * PANEL_BYTES;
  RunningSoftmax softmax(args);
  const auto keys_at = [&](Index first) {
    return queries + K_PANELS * Q_PANEL_BYTES +
           u32(modulo(over(first, TILE), STAGES)) * (K_PANELS + V_PANELS) * PANEL_BYTES;
  };
  const auto fetch = [&](Index first) {
    if (first < KEYS) {
      fetch_panels<K, TILE, DEPTH>(args, keys_at(first), softmax.head, first, KEYS);
      fetch_panels<V, TILE, VALUE_DEPTH>(args, keys_at(first) + K_PANELS * PANEL_BYTES,
                                         softmax.head, first, KEYS);
    }
    commit_copies();
  };
  begin();
  fetch_panels<Q, QUERIES_PER_BLOCK, DEPTH>(args, queries, softmax.head, softmax.block_top,
                                            QUERIES);
  UNROLL for (int ahead = 0; ahead < STAGES; ahead++) fetch(ahead * TILE);

  float sums[V_PANELS][32] = {};
  ROLLED for (Index first = 0; first < KEYS; first += TILE) {
    const u32 keys = keys_at(first), values = keys + K_PANELS * PANEL_BYTES;
    await_copies<STAGES - 1>();
    publish_to_products();
    __syncthreads();

    float scores[TILE / 2] = {};
    pin(scores);
    begin_products();
    UNROLL for (int c = 0; c < DEPTH / 16; c++) {
      wgmma<Half, TILE, 128>(scores,
                             (own_queries + c / 4 * Q_PANEL_BYTES + c % 4 * 32) / 16 % 0x4000,
                             (keys + c / 4 * PANEL_BYTES + c % 4 * 32) / 16 % 0x4000);
    }
    commit_products();
    await_products<0>();
    pin(scores);

    u32 weights[TILE / 16][4];
    softmax.weigh(args, first, scores, weights, sums);
    UNROLL for (auto& panel : sums) pin(panel);
    UNROLL for (int i = 0; i < TILE / 4; i++) pin(weights[i / 4][i % 4]);
    begin_products();
    UNROLL for (int j = 0; j < TILE / 16; j++) {
      UNROLL for (int panel = 0; panel < V_PANELS; panel++) {
        wgmma_from_registers<Half>(sums[panel], weights[j],
                                   (values + panel * PANEL_BYTES + j * 2048) / 16 % 0x4000);
      }
    }
    commit_products();
    await_products<0>();
    UNROLL for (auto& panel : sums) pin(panel);

    if (first + STAGES * TILE < KEYS) __syncthreads();
    fetch(first + STAGES * TILE);
  }
  softmax.store(args, sums);
}
