//! The pyramid equals the CPU's, in memory, in the terminal and in the PNG.

#[path = "../../examples/screen.rs"]
mod example;

use crate::{GPU, child};
use example::{Painter, Pixel, SOURCE, Screen};
use gpucopy::{Grid, Problem};
use std::{fs, io::Cursor};

const WHITE: Pixel = Pixel { r: 255, g: 255, b: 255 };

fn blank(width: u32, height: u32) -> Screen {
    Screen { width, height, pxp: vec![Pixel::default(); (width * height) as usize] }
}

fn drawn_on_the_cpu(width: u32, height: u32) -> Screen {
    let mut screen = blank(width, height);
    let (width, height) = (i64::from(width), i64::from(height));
    for i in 0..height {
        let c = i * width + width / 2;
        for j in (c - i..=c + i).filter(|&j| 0 < j && j < width * height) {
            screen.pxp[j as usize] = WHITE;
        }
    }
    screen
}

#[test]
fn drawing_equals_the_cpus_at_any_size() {
    let painter = Painter::compile(&GPU, SOURCE).unwrap();
    for (width, height) in [(80, 80), (7, 31), (33, 5), (1, 1), (0, 0)] {
        let mut screen = blank(width, height);
        let mut on_device = GPU.upload(&screen).unwrap();
        unsafe { painter.draw_pyramid(Grid::threads(screen.pxp.len()), &mut on_device).unwrap() };
        on_device.download_into(&mut screen).unwrap();
        assert_eq!(screen, drawn_on_the_cpu(width, height));
    }
}

#[test]
fn example_shows_the_pyramid_and_writes_it_as_a_png() {
    let finished = child::run(&[], example::main);
    assert_eq!(finished.lines()[1], format!("{}#####{}", ".".repeat(38), ".".repeat(37)));

    let file = fs::read(finished.folder.path().join("screen.png")).unwrap();
    let mut reader = png::Decoder::new(Cursor::new(file)).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut bytes).unwrap();
    let pxp = bytes.chunks(3).map(|rgb| Pixel { r: rgb[0], g: rgb[1], b: rgb[2] }).collect();
    assert_eq!(Screen { width: frame.width, height: frame.height, pxp }, drawn_on_the_cpu(80, 80));
}

#[test]
fn height_that_outruns_the_pixels_is_refused_and_the_screen_stays_as_it_was() {
    let source = "__global__ void draw_pyramid(Screen* screen) { screen->pxp[0].r = 1; screen->height = 8000; }";
    let mut screen = blank(80, 80);
    let mut on_device = GPU.upload(&screen).unwrap();
    unsafe { Painter::compile(&GPU, source).unwrap().draw_pyramid(Grid::new(1, 1), &mut on_device).unwrap() };
    let error = on_device.download_into(&mut screen).unwrap_err();
    assert_eq!((error.path(), error.problem()), (Some("pxp"), Some(Problem::Length)), "{error}");
    assert_eq!(screen, blank(80, 80));
}

#[test]
fn closed_output_ends_the_program_quietly() {
    child::assert_ends_quietly_on_a_closed_pipe(example::main);
}
