//! Finds the name that a misspelt one was meant to be.

/// The closest candidate, if one is close enough to be a slip.
pub(crate) fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let allowed = name.chars().count().div_ceil(3);
    let abbreviates = |short: &str, long: &str| short.len() >= 3 && long.starts_with(short);
    candidates
        .into_iter()
        .map(|candidate| (distance(name, candidate), candidate))
        .filter(|&(edits, candidate)| edits <= allowed || abbreviates(name, candidate) || abbreviates(candidate, name))
        .min_by_key(|&(edits, _)| edits)
        .map(|(_, candidate)| candidate)
}

/// "`a`, `b` and `c`".
pub(crate) fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut quoted: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    let last = quoted.pop().unwrap_or_default();
    if quoted.is_empty() { last } else { format!("{} and {last}", quoted.join(", ")) }
}

/// The fewest insertions, deletions, replacements and swaps of neighbours between two names.
fn distance(from: &str, to: &str) -> usize {
    let (from, to): (Vec<_>, Vec<_>) = (from.chars().collect(), to.chars().collect());
    let mut rows = vec![(0..=to.len()).collect::<Vec<_>>()];
    for (i, &a) in from.iter().enumerate() {
        let mut row = vec![i + 1];
        for (j, &b) in to.iter().enumerate() {
            let mut best = (rows[i][j] + usize::from(a != b)).min(rows[i][j + 1] + 1).min(row[j] + 1);
            if i > 0 && j > 0 && a == to[j - 1] && from[i - 1] == b {
                best = best.min(rows[i - 1][j - 1] + 1);
            }
            row.push(best);
        }
        rows.push(row);
    }
    rows[from.len()][to.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_and_abbreviations_find_their_name() {
        let names = ["len", "skip", "opaque", "read_only", "rename"];
        for (written, meant) in [("skpi", "skip"), ("lne", "len"), ("length", "len"), ("readonly", "read_only")] {
            assert_eq!(nearest(written, names), Some(meant));
        }
    }

    #[test]
    fn an_unrelated_name_finds_nothing() {
        assert_eq!(nearest("flatten", ["len", "skip", "rename"]), None);
    }
}
