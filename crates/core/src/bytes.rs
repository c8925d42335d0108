//! Compares short byte strings, such as keys and commands.

/// The same as `==`, but faster for 2 to 32 bytes, because it avoids a call to `memcmp`.
#[inline(always)]
pub fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    if a.len() != b.len() {
        return false;
    }
    // The first and last chunks overlap, so together they cover every byte.
    match a.len() {
        16..=32 => {
            a.first_chunk::<16>() == b.first_chunk() && a.last_chunk::<16>() == b.last_chunk()
        }
        8..16 => a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk(),
        4..8 => a.first_chunk::<4>() == b.first_chunk() && a.last_chunk::<4>() == b.last_chunk(),
        2..4 => a.first_chunk::<2>() == b.first_chunk() && a.last_chunk::<2>() == b.last_chunk(),
        // `memcmp` can be very slow on the dangling address of an empty slice.
        0 => true,
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use super::same_bytes;

    #[test]
    fn a_difference_is_seen_wherever_it_is() {
        for len in 0..40 {
            let bytes = vec![7; len];
            assert!(same_bytes(&bytes, &bytes));
            assert!(!same_bytes(&bytes, &vec![7; len + 1]));
            for index in 0..len {
                let mut other = bytes.clone();
                other[index] = 8;
                assert!(!same_bytes(&bytes, &other));
            }
        }
    }
}
