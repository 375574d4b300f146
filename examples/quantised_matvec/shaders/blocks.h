// Quantised weights: 32 to a block, each block with a scale.
#define BLOCK_SIZE 32u

#if BITS == 4
#define WORDS 4u
#define PER_WORD 8u
#define CENTRE 8.0
#else
#define WORDS 8u
#define PER_WORD 4u
#define CENTRE 128.0
#endif

struct Block {
    scale: f16,
    quants: array<u32, WORDS>,
};

fn dequantise(word: u32, at: u32) -> f32 {
    return f32(extractBits(word, at * BITS, BITS)) - CENTRE;
}
