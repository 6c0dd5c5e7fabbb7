//! The same index, made on the CPU with the standard library's map.

use super::corpus::{Corpus, Position};
use super::table::Index;

pub fn index(corpus: &Corpus) -> Index {
    let alphabet = &corpus.alphabet;
    let mut index = Index::new();
    for (file, text) in (0..).zip(&corpus.files) {
        let mut offset = 0;
        while let Some((gap, first)) = text[offset..].char_indices().find(|&(_, c)| alphabet.is_letter(c)) {
            offset += gap;
            let rest = &text[offset..];
            let length = if alphabet.is_loner(first) {
                first.len_utf8()
            } else {
                rest.find(|c| !alphabet.is_letter(c) || alphabet.is_loner(c)).unwrap_or(rest.len())
            };
            index.entry(alphabet.lower(&rest[..length])).or_default().push(Position { file, offset: offset as u32 });
            offset += length;
        }
    }
    index
}
