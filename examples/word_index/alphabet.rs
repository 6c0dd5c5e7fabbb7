//! What a word is, in any script, as tables that a kernel can search.
//!
//! A word is a run of letters, marks, digits and underscores, whatever its case. Chinese and Japanese
//! have no spaces, so each Han or hiragana character is a word.

use gpucopy::DeviceCopy;
use regex_syntax::hir::{Class, HirKind};
use std::collections::BTreeMap;

#[derive(DeviceCopy)]
struct CharRange {
    first: char,
    last: char,
}

#[derive(DeviceCopy)]
pub struct Alphabet {
    /// Sorted, as are the `loners`.
    letters: Vec<CharRange>,
    /// The letters that are words by themselves.
    loners: Vec<CharRange>,
    /// Has only the characters that change.
    lower_case: BTreeMap<char, char>,
}

impl Alphabet {
    pub fn unicode() -> Self {
        let cased = ranges(r"\p{Changes_When_Casemapped}").into_iter().flat_map(|range| range.first..=range.last);
        Alphabet {
            // Emoji are full of these invisible characters, which would otherwise count as words.
            letters: ranges(r"[\w--[\p{Variation_Selector}\u{200d}]]"),
            loners: ranges(r"[\p{Han}\p{Hiragana}]"),
            lower_case: cased.map(|c| (c, fold(c))).filter(|(c, lower)| c != lower).collect(),
        }
    }

    pub fn is_letter(&self, c: char) -> bool {
        contains(&self.letters, c)
    }

    pub fn is_loner(&self, c: char) -> bool {
        contains(&self.loners, c)
    }

    pub fn lower(&self, text: &str) -> String {
        text.chars().map(|c| *self.lower_case.get(&c).unwrap_or(&c)).collect()
    }
}

/// Goes by way of the capital, so that Greek's two small sigmas become one.
fn fold(c: char) -> char {
    let mut upper = c.to_uppercase();
    let capital = if upper.len() == 1 { upper.next().unwrap_or(c) } else { c };
    capital.to_lowercase().next().unwrap_or(c)
}

fn ranges(pattern: &str) -> Vec<CharRange> {
    match regex_syntax::parse(pattern).map(|parsed| parsed.into_kind()) {
        Ok(HirKind::Class(Class::Unicode(class))) => {
            class.iter().map(|range| CharRange { first: range.start(), last: range.end() }).collect()
        }
        _ => unreachable!("`{pattern}` is a class of characters"),
    }
}

fn contains(ranges: &[CharRange], c: char) -> bool {
    ranges.get(ranges.partition_point(|range| range.last < c)).is_some_and(|range| range.first <= c)
}
