//! Compares the short runs of bytes that keys and commands are.

/// As `==`, which is a call into the C library that costs more than a short comparison does.
#[inline(always)]
pub fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        len if len != b.len() => false,
        16..=32 => {
            a.first_chunk::<16>() == b.first_chunk() && a.last_chunk::<16>() == b.last_chunk()
        }
        8..16 => a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk(),
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_difference_is_seen_wherever_it_is() {
        for len in 0..40 {
            let same = vec![7; len];
            assert!(
                super::same_bytes(&same, &same) && !super::same_bytes(&same, &vec![7; len + 1])
            );
            for at in 0..len {
                let mut other = same.clone();
                other[at] = 8;
                assert!(!super::same_bytes(&same, &other));
            }
        }
    }
}
