//! The table and the chart.

use std::fmt::Write;
use std::time::Duration;

/// What a ratio must be.
#[derive(Clone, Copy)]
pub enum Bar {
    /// Our time over theirs.
    AtMost(f64),
    /// Their time over ours.
    Faster(f64),
    None,
}

struct Row {
    work: String,
    ours: Duration,
    baseline: &'static str,
    theirs: Duration,
    bar: Bar,
}

#[derive(Default)]
pub struct Report {
    rows: Vec<Row>,
    pub notes: Vec<String>,
}

pub const BY_HAND: &str = "by hand";

impl Row {
    fn ratio(&self) -> f64 {
        self.ours.as_secs_f64() / self.theirs.as_secs_f64()
    }

    fn line(&self) -> String {
        let (ratio, verdict) = (self.ratio(), |met| if met { "met" } else { "**missed**" });
        let (shown, bar) = match self.bar {
            Bar::AtMost(most) => (format!("{ratio:.2}× the time"), format!("{most}×: {}", verdict(ratio <= most))),
            Bar::Faster(least) => {
                (format!("{:.2}× as fast", 1.0 / ratio), format!("{least}×: {}", verdict(1.0 / ratio >= least)))
            }
            Bar::None => (format!("{ratio:.2}× the time"), String::new()),
        };
        format!("| {} | {} | {} | {} | {shown} | {bar} |", self.work, time(self.ours), self.baseline, time(self.theirs))
    }
}

pub fn time(duration: Duration) -> String {
    match duration.as_secs_f64() {
        seconds @ 1.0.. => format!("{seconds:.1} s"),
        seconds @ 1e-3.. => format!("{:.2} ms", seconds * 1e3),
        seconds => format!("{:.1} µs", seconds * 1e6),
    }
}

impl Report {
    pub fn add(&mut self, work: impl Into<String>, ours: Duration, baseline: &'static str, theirs: Duration, bar: Bar) {
        let row = Row { work: work.into(), ours, baseline, theirs, bar };
        eprintln!("done: {}", row.work);
        self.rows.push(row);
    }

    pub fn print(&self, title: &str) {
        println!("{title}\n\n| Work | gpucopy | Baseline | Its time | Ratio | Bar |\n|---|--:|---|--:|--:|---|");
        self.rows.iter().for_each(|row| println!("{}", row.line()));
        println!("\n{}", self.notes.join("\n"));
    }

    /// Our time over that by hand, as an SVG.
    pub fn chart(&self, title: &str) -> String {
        const LEFT: f64 = 400.0;
        let rows: Vec<_> = self.rows.iter().filter(|row| row.baseline == BY_HAND).collect();
        let unit = 360.0 / rows.iter().map(|row| row.ratio()).fold(1.5, f64::max);
        let bottom = 56 + 20 * rows.len();
        let mut svg = format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='820' height='{}' font-family='sans-serif' font-size='12'>\n\
             <rect width='100%' height='100%' fill='white'/>\n\
             <text x='12' y='22' font-size='15' font-weight='bold'>gpucopy's time over that of code flattened by hand (shorter is better)</text>\n\
             <text x='12' y='40' fill='#555'>{title}</text>\n",
            bottom + 26
        );
        for (row, y) in rows.iter().zip((56..).step_by(20)) {
            let (ratio, text) = (row.ratio(), y + 11);
            let colour = if matches!(row.bar, Bar::AtMost(most) if ratio > most) { "#d1603d" } else { "#3d7ad1" };
            let _ = writeln!(
                svg,
                "<text x='{}' y='{text}' text-anchor='end'>{}</text><rect x='{LEFT}' y='{y}' width='{:.0}' height='14' fill='{colour}'/>\
                 <text x='{:.0}' y='{text}'>{ratio:.2}</text>",
                LEFT - 8.0,
                row.work.replace('`', ""),
                ratio * unit,
                LEFT + ratio.max(1.0) * unit + 6.0
            );
        }
        let x = LEFT + unit;
        svg + &format!(
            "<path d='M{x:.0} 50V{bottom}' stroke='black'/><text x='{x:.0}' y='{}' text-anchor='middle'>by hand</text>\n</svg>\n",
            bottom + 14
        )
    }
}
