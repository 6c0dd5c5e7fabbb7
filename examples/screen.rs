//! Draws a pyramid on a screen whose pixels the kernel sees as a bare C pointer. It shows the result
//! in the terminal, and writes it to `screen.png`.

use anyhow::Context;
use gpucopy::{DeviceCopy, Gpu, Grid};
use std::fs::File;

#[derive(Clone, Copy, Debug, Default, DeviceCopy, PartialEq)]
pub struct Pixel {
    pub r: u8,
    pub g: u8,
    pub b: u8,
}

#[derive(Debug, DeviceCopy, PartialEq)]
pub struct Screen {
    pub width: u32,
    pub height: u32,
    #[device_copy(len = width * height)]
    pub pxp: Vec<Pixel>,
}

gpucopy::kernels! {
    pub struct Painter {
        fn draw_pyramid(screen: &mut Screen);
    }
}

pub const SOURCE: &str = include_str!("../kernels/screen.cu");

pub fn main() -> anyhow::Result<()> {
    #[cfg(unix)]
    // SAFETY: it installs no handler. The default action ends the program quietly after `| head`.
    let _ = unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };

    let gpu = Gpu::auto()?;
    println!("device: {gpu}");
    let painter = Painter::compile(&gpu, SOURCE)?;

    let mut screen = Screen { width: 80, height: 80, pxp: vec![Pixel::default(); 80 * 80] };
    let mut on_device = gpu.upload(&screen)?;
    // SAFETY: each thread writes its own pixel, if it has one.
    unsafe { painter.draw_pyramid(Grid::threads(screen.pxp.len()), &mut on_device)? };
    on_device.download_into(&mut screen)?;

    show(&screen);
    write_png(&screen, "screen.png").context("cannot write `screen.png`")?;
    println!("wrote screen.png");
    Ok(())
}

/// A character is about twice as tall as it is wide, so this shows every second row.
fn show(screen: &Screen) {
    for row in screen.pxp.chunks(screen.width as usize).step_by(2) {
        println!("{}", row.iter().map(|pixel| if pixel.r > 127 { '#' } else { '.' }).collect::<String>());
    }
}

fn write_png(screen: &Screen, path: &str) -> anyhow::Result<()> {
    let mut encoder = png::Encoder::new(File::create(path)?, screen.width, screen.height);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&screen.pxp.iter().flat_map(|pixel| [pixel.r, pixel.g, pixel.b]).collect::<Vec<_>>())?;
    Ok(writer.finish()?)
}
