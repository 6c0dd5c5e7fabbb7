//! The text to index: read from files, or made up.

use super::alphabet::Alphabet;
use anyhow::{Result, ensure};
use encoding_rs::Encoding;
use fastrand::Rng;
use gpucopy::DeviceCopy;
use std::{fs, path::Path};
use unicode_normalization::{UnicodeNormalization, is_nfc};

#[derive(DeviceCopy)]
pub struct Corpus {
    pub files: Vec<String>,
    /// For each file, the bytes in those before it.
    starts: Vec<usize>,
    pub alphabet: Alphabet,
}

#[derive(Clone, Copy, Debug, DeviceCopy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub file: u32,
    /// In bytes.
    pub offset: u32,
}

impl Corpus {
    pub fn new(files: Vec<String>) -> Self {
        let starts = files.iter().scan(0, |end, file| Some(std::mem::replace(end, *end + file.len()))).collect();
        Corpus { files, starts, alphabet: Alphabet::unicode() }
    }

    pub fn bytes(&self) -> usize {
        self.files.iter().map(String::len).sum()
    }

    /// Both count from 1, and the column counts characters.
    pub fn line_and_column(&self, position: Position) -> (usize, usize) {
        let before = &self.files[position.file as usize][..position.offset as usize];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        (before.matches('\n').count() + 1, before[line_start..].chars().count() + 1)
    }
}

/// A byte-order mark overrides `encoding`. Line ends become `\n`, and accents are composed.
pub fn read(path: &Path, encoding: &'static Encoding) -> Result<String> {
    let bytes = fs::read(path)?;
    let (text, encoding, malformed) = encoding.decode(&bytes);
    let remedy = "if it is text, name its encoding, as in `--encoding windows-1252` or `--encoding utf-16le`";
    ensure!(!malformed, "it is not valid {}; {remedy}", encoding.name());
    ensure!(!text.contains('\0'), "it has NUL characters; {remedy}");
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let text = if is_nfc(&text) { text } else { text.nfc().collect() };
    ensure!(u32::try_from(text.len()).is_ok(), "it has 4 GiB of text or more; split it");
    Ok(text)
}

/// Files of made-up words in three scripts. As in a real language, a few words are very common and
/// most are rare.
pub fn invent(words: usize) -> Vec<String> {
    const WORDS_PER_FILE: usize = 20_000;
    const SCRIPTS: [[&str; 12]; 3] = [
        ["ka", "lo", "mi", "ne", "su", "ta", "ri", "vo", "dé", "pa", "zü", "chi"],
        ["ка", "ло", "ми", "не", "су", "та", "ри", "во", "де", "па", "зю", "чи"],
        ["κα", "λο", "μι", "νε", "σου", "τα", "ρι", "βο", "δε", "πα", "ζυ", "χι"],
    ];
    let vocabulary = (words as f64).powf(0.8);
    let file = |first_word: usize| {
        let (mut rng, mut text) = (Rng::with_seed(first_word as u64), String::new());
        for _ in first_word..words.min(first_word + WORDS_PER_FILE) {
            let rank = vocabulary.powf(rng.f64()) as usize;
            let digits = std::iter::successors(Some(rank / 3), |rest| (*rest >= 12).then_some(rest / 12));
            let word: String = digits.map(|rest| SCRIPTS[rank % 3][rest % 12]).collect();
            text += &if rng.u8(..20) == 0 { word.to_uppercase() } else { word };
            text += [".\n", ", ", " "][rng.usize(..12).min(2)];
        }
        text
    };
    (0..words).step_by(WORDS_PER_FILE).map(file).collect()
}
