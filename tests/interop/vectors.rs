//! CUDA's vector types, named in Rust.

use gpucopy::vector::*;
use gpucopy::{DeviceCopy, Gpu, Grid, Result};

/// Mentions every type, so that the compiler checks each size and alignment against CUDA's own.
#[derive(DeviceCopy, Debug, Default, PartialEq)]
struct All {
    bytes: (char2, char3, char4, uchar2, uchar3, uchar4),
    shorts: (short2, short3, short4, ushort2, ushort3, ushort4),
    ints: (int2, int3, int4, uint2, uint3, uint4),
    longs: (longlong2, longlong3, ulonglong2, ulonglong3),
    floats: (float2, float3, double2, double3),
    points: Vec<float4>,
}

#[test]
fn a_kernel_sees_cudas_own_types() -> Result<()> {
    gpucopy::kernels! {
        struct Shifter {
            fn shift(all: &mut All, flag: uchar3, by: float4);
        }
    }
    let source = "__global__ void shift(All* all, uchar3 flag, float4 by) {
        for (float4& point : all->points) point = make_float4(point.x + by.x, point.y, point.z, point.w + by.w);
        all->bytes._4 = flag;
        all->longs._1.z = -1;
    }";
    let gpu = Gpu::auto()?;
    let mut on_device = gpu.upload(&All { points: vec![[1.0, 2.0, 3.0, 4.0].into(); 2], ..All::default() })?;
    let (flag, by) = (uchar3 { x: 1, y: 2, z: 3 }, [10.0, 0.0, 0.0, 20.0].into());
    unsafe { Shifter::compile(&gpu, source)?.shift(Grid::new(1, 1), &mut on_device, flag, by)? };

    let mut expected = All { points: vec![[11.0, 2.0, 3.0, 24.0].into(); 2], ..All::default() };
    (expected.bytes.4, expected.longs.1.z) = (flag, -1);
    assert_eq!(on_device.download()?, expected);
    assert_eq!([align_of::<float2>(), align_of::<float3>(), align_of::<float4>()], [8, 4, 16]);
    Ok(())
}
