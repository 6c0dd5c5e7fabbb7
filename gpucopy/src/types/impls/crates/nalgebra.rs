//! `nalgebra`'s matrices, in column-major order, and the types that are one matrix inside.

use crate::types::impls::describe;
use crate::types::impls::lent::Lent;
use crate::types::shape::{Argument, Declaration, Field, Kind, Struct};
use crate::types::traits::{Converted, With, shape_of};
use crate::types::vector::{components, cuda_vector};
use crate::{Adapter, DeviceCopy};
use alloc::format;
use alloc::string::String;

/// `Outer` must be `repr(C)` or `repr(transparent)`, with `Inner` as its one field.
const fn wrapper<Outer, Inner: DeviceCopy>() -> Kind {
    assert!(size_of::<Outer>() == size_of::<Inner>() && align_of::<Outer>() >= align_of::<Inner>());
    Kind::Transparent(shape_of::<Inner>)
}

/// A matrix whose columns lie one after another.
#[derive(DeviceCopy)]
#[device_copy(namespace = "nalgebra", rename = "DMatrix", methods = include_str!("../../../../include/crates/dmatrix.cuh"))]
struct Dense<T> {
    data: Lent<T>,
    rows: usize,
    cols: usize,
}

/// Describes the types of one release, given a name for a module and the name of the dependency.
macro_rules! release {
    ($module:ident, $nalgebra:ident) => {
        mod $module {
            use super::*;
            use $nalgebra::{
                Const, Dim, Dyn, Matrix, Point, Quaternion, RawStorage, SMatrix, SVector, Scalar, Unit, VecStorage,
            };

            /// A `Matrix` is `repr(C)` around its storage, which is `repr(transparent)` over `[[T; R]; C]`.
            const fn fixed<T: DeviceCopy, const R: usize, const C: usize>() -> Kind {
                use crate::types::shape::Scalar::Usize;

                assert!(size_of::<SMatrix<T, R, C>>() == size_of::<[[T; R]; C]>());
                if let (1, Some(vector)) = (C, cuda_vector::<T>(components::<T>(R))) {
                    return vector;
                }
                let declaration = Declaration {
                    namespace: "nalgebra",
                    arguments: const {
                        &[Argument::Type(shape_of::<T>), Argument::Const(Usize, R as i128), Argument::Const(Usize, C as i128)]
                    },
                    methods: if R * C == 0 { "" } else { include_str!("../../../../include/crates/smatrix.cuh") },
                    ..Declaration::named("SMatrix")
                };
                Kind::Struct(Struct { declaration, fields: const { &[Field::new("columns", 0, shape_of::<[[T; R]; C]>)] } })
            }

            describe! {
                [T: DeviceCopy, const R: usize, const C: usize] SMatrix<T, R, C> => fixed::<T, R, C>();
                [T: DeviceCopy + Scalar, const D: usize] Point<T, D> => wrapper::<Self, SVector<T, D>>();
                [T: DeviceCopy] Quaternion<T> => wrapper::<Self, SVector<T, 4>>();
                [T: DeviceCopy] Unit<T> => wrapper::<Self, T>();
                [T: DeviceCopy, C: Dim] Dynamic<T, Dyn, C> => <ColumnMajor as With<Self, Converted>>::SHAPE.kind;
                [T: DeviceCopy, const R: usize] Dynamic<T, Const<R>, Dyn> => <ColumnMajor as With<Self, Converted>>::SHAPE.kind;
            }

            type Dynamic<T, R, C> = Matrix<T, R, C, VecStorage<T, R, C>>;

            struct ColumnMajor;

            impl<T: DeviceCopy, R: Dim, C: Dim> Adapter<Dynamic<T, R, C>> for ColumnMajor
            where
                VecStorage<T, R, C>: RawStorage<T, R, C>,
            {
                type Device = Dense<T>;
                type Error = String;

                fn to_device(matrix: &Dynamic<T, R, C>) -> Dense<T> {
                    let (rows, cols) = matrix.shape();
                    // SAFETY: they are the matrix's heap memory, and this adapter is private.
                    Dense { data: unsafe { Lent::borrowing(matrix.data.as_slice()) }, rows, cols }
                }

                fn from_device(Dense { data, rows, cols }: Dense<T>) -> Result<Dynamic<T, R, C>, String> {
                    let data = data.into_owned();
                    if R::try_to_usize().is_some_and(|fixed| fixed != rows) || C::try_to_usize().is_some_and(|fixed| fixed != cols)
                    {
                        return Err(format!("it is {rows} x {cols}, which its type cannot be; leave a fixed dimension alone"));
                    }
                    if rows.checked_mul(cols) != Some(data.len()) {
                        let len = data.len();
                        return Err(format!("it is {rows} x {cols}, but has {len} elements; keep them in step in the kernel"));
                    }
                    Ok(Matrix::from_data(VecStorage::new(R::from_usize(rows), C::from_usize(cols), data)))
                }
            }
        }
    };
}

#[cfg(feature = "nalgebra")]
release!(v0_34, nalgebra);
#[cfg(feature = "nalgebra-035")]
release!(v0_35, nalgebra_035);
