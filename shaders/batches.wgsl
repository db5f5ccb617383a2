// Which rows a mini-batch holds: the twin of `src/math/batches.rs`, without 64-bit integers.

const REPLACEMENT = 0u;
const SHUFFLE = 1u;
const GOLDEN = 0x9e3779b9u;

fn scramble(value: u32) -> u32 {
    var x = (value ^ (value >> 16u)) * 0x7feb352du;
    x = (x ^ (x >> 15u)) * 0x846ca68bu;
    return x ^ (x >> 16u);
}

// The upper half of a 64-bit product.
fn high_product(a: u32, b: u32) -> u32 {
    let middle = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
    let other = (a & 0xffffu) * (b >> 16u) + (middle & 0xffffu);
    return (a >> 16u) * (b >> 16u) + (middle >> 16u) + (other >> 16u);
}

fn permute_round(index: u32, key: u32, bits: u32) -> u32 {
    let mixed = ((index ^ key) * ((key >> 7u) | 1u)) & (NONE >> (32u - bits));
    return mixed ^ (mixed >> (bits / 2u));
}

fn permute(start: u32, count: u32, key: u32) -> u32 {
    let bits = firstLeadingBit((count - 1u) | 15u) + 1u;
    let first = scramble(key + GOLDEN);
    let second = scramble(first + GOLDEN);
    let third = scramble(second + GOLDEN);
    let fourth = scramble(third + GOLDEN);
    var index = start;
    loop {
        index = permute_round(permute_round(index, first, bits), second, bits);
        index = permute_round(permute_round(index, third, bits), fourth, bits);
        if index < count {
            break;
        }
    }
    return index;
}

fn draw(key: u32, tick: Tick, position: u32) -> u32 {
    if job.sampling == REPLACEMENT {
        return high_product(scramble(scramble(key + scramble(tick.counter)) + position * GOLDEN), job.rows);
    }
    var epoch = tick.counter;
    var index = tick.offset + position;
    let remaining = job.rows - tick.offset;
    if position >= remaining {
        epoch += 1u + (position - remaining) / job.rows;
        index = (position - remaining) % job.rows;
    }
    if job.sampling == SHUFFLE {
        return permute(index, job.rows, scramble(key + scramble(epoch)));
    }
    return index;
}

// The chunk's row at a position of the slice. It is past the chunk's end if another chunk has it.
fn locate(key: u32, tick: Tick, position: u32) -> u32 {
    if (tick.flags & SAMPLED) == 0u {
        return slice.begin + position;
    }
    return draw(key, tick, slice.begin + position) - slice.first_row;
}
