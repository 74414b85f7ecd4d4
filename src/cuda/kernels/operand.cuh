// How kernels reach tensors. A kernel addresses an operand by a few flat indices, each of which
// runs over some of its axes; generated code turns those into an offset, whatever the layout.
#pragma once

#include "scalar.cuh"

/// All indices but the last.
struct Row {
  Index at[4];
};

/// Where the host learns of an index out of range, or of a check that failed.
struct Fault {
  long long site, index, size;
};

struct Args {
  void* input[INPUTS > 0 ? INPUTS : 1];
  void* output[OUTPUTS];
  Fault* fault;
  long long site;
  /// Whether to take the last rows first.
  bool backwards;
  long long size[SIZES > 0 ? SIZES : 1];
};

template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vector {
  T at[N];
  INLINE Wide<T> operator[](int i) const { return widen(at[i]); }
};

/// 16-bit floats as they lie in memory, two to a register.
template <class Half, int N>
struct alignas(2 * N) Pairs {
  u32 pair[N / 2];
  INLINE float operator[](int i) const { return widen_pair(Half{}, pair[i / 2], i % 2); }
};

/// Bytes as they lie in memory, four to a register.
template <int N>
struct alignas(N) Quads {
  u32 quad[N / 4];
  INLINE unsigned char operator[](int i) const {
    return __byte_perm(quad[i / 4], 0, 0x4440 + i % 4);
  }
};

/// A whole number that is clamped to a byte only as it is stored, since one instruction does both.
struct Level {
  int number;
  INLINE operator unsigned char() const { return min(max(number, 0), 255); }
};

template <class T>
struct Splat {
  T value;
  INLINE Wide<T> operator[](int) const { return widen(value); }
};

template <bool CONDITION, class Then, class Otherwise>
struct Choose {
  using Type = Then;
};
template <class Then, class Otherwise>
struct Choose<false, Then, Otherwise> {
  using Type = Otherwise;
};

/// How the WIDTH elements from a multiple of WIDTH on lie along the last index.
enum class Access {
  Aligned,  // side by side, so one instruction moves them
  Uniform,  // all at one address
  Strided,  // anywhere
  Ragged,   // anywhere, and some may be past the end
};

/// `Self` gives `data`, `row_offset`, `column_offset` and the number of `columns`.
template <class Self, class StoredType, Access ACCESS, int WIDTH>
struct Operand {
  using Stored = StoredType;
  using Value = Wide<Stored>;
  static constexpr bool PAIRED = IS_HALF<Stored> && ACCESS == Access::Aligned && WIDTH > 1;
  static constexpr bool IN_QUADS =
      SAME<Stored, unsigned char> && ACCESS == Access::Aligned && WIDTH >= 4;
  using Unpaired = typename Choose<IN_QUADS, Quads<WIDTH>, Vector<Stored, WIDTH>>::Type;
  using Spread = typename Choose<PAIRED, Pairs<Stored, WIDTH>, Unpaired>::Type;
  using Loaded = typename Choose<ACCESS == Access::Uniform, Splat<Stored>, Spread>::Type;

  static INLINE Stored* address(const Args& args, const Row& row, Index column) {
    return Self::data(args) + (Self::row_offset(args, row) + Self::column_offset(args, column));
  }

  /// `shift` is a further offset, which must keep the alignment.
  static INLINE Loaded load(const Args& args, const Row& row, Index column, Index shift = 0) {
    if constexpr (ACCESS == Access::Aligned || ACCESS == Access::Uniform) {
      return *reinterpret_cast<const Loaded*>(address(args, row, column) + shift);
    } else {
      Loaded loaded;
      UNROLL for (int i = 0; i < WIDTH; i++) {
        const bool inside = ACCESS != Access::Ragged || column + i < Self::columns(args);
        loaded.at[i] = address(args, row, inside ? column + i : column)[shift];
      }
      return loaded;
    }
  }

  template <class T = Value>
  static INLINE void store(const Args& args, const Row& row, Index column,
                           const Vector<T, WIDTH>& values) {
    if constexpr (ACCESS == Access::Aligned) {
      Spread stored;
      if constexpr (PAIRED) {
        UNROLL for (int i = 0; i < WIDTH / 2; i++) {
          stored.pair[i] = narrow_pair(Stored{}, values[2 * i], values[2 * i + 1]);
        }
      } else if constexpr (IN_QUADS) {
        const auto number = [&](int i) { return Level{values[i]}.number; };
        UNROLL for (int i = 0; i < WIDTH; i += 4) {
          stored.quad[i / 4] = narrow_quad(number(i), number(i + 1), number(i + 2), number(i + 3));
        }
      } else {
        UNROLL for (int i = 0; i < WIDTH; i++) stored.at[i] = narrow<Stored>(values[i]);
      }
      *reinterpret_cast<Spread*>(address(args, row, column)) = stored;
    } else {
      UNROLL for (int i = 0; i < WIDTH; i++) {
        if (ACCESS == Access::Ragged && column + i >= Self::columns(args)) break;
        *address(args, row, column + i) = narrow<Stored>(values[i]);
      }
    }
  }
};

/// For numbers that are not negative, which divide faster as unsigned ones.
INLINE Index over(Index a, Index b) { return Index(Unsigned(a) / Unsigned(b)); }
INLINE Index modulo(Index a, Index b) { return Index(Unsigned(a) % Unsigned(b)); }
INLINE Index over_up(Index a, Index b) { return over(a + b - 1, b); }

/// Takes the innermost coordinate, of an axis of `size`, off a flat index.
INLINE Index peel(Index& flat, Index size) {
  const Index coordinate = modulo(flat, size);
  flat = over(flat, size);
  return coordinate;
}
