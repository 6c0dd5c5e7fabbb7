//! The order and the hash of a map's keys on the device. The C++ runtime searches by the same ones.

use super::hash::{add_bytes, mix, word_of};
use super::length::read_integer;
use crate::types::layout::{Layout, Record, Tagged};
use crate::types::shape::{Kind, Owner, Pointer, Role, Scalar, Shape, ViewFn};

/// Bytes that sort as a key does. Those of two different keys differ before either ends.
pub(crate) type SortingBytes = smallvec::SmallVec<[u8; 32]>;

/// Turns a key into bytes that sort as the key does.
pub(crate) enum Key {
    /// A string is its own bytes.
    Text(ViewFn),
    /// A pointer-free key of this device size, read from its device bytes.
    Value(usize, Order),
}

/// The numbers in a key, most significant first.
#[derive(Default)]
pub(crate) struct Order {
    fields: Vec<KeyField>,
    /// The key is at most 8 bytes of integers, and has no variant with fields.
    is_word: bool,
}

struct KeyField {
    offset: usize,
    scalar: Scalar,
    /// Where the number is a tag, what follows for each of its values.
    arms: Vec<(i128, Order)>,
}

impl Key {
    /// `None` for a type that cannot be a key.
    pub(super) fn of(shape: &'static Shape) -> Option<Key> {
        if let Kind::Pointer(Pointer { element, owner, .. }) = shape.kind {
            let view = match owner {
                Owner::Sequence(sequence) => sequence.view,
                Owner::Shared(shared) => shared.view,
                Owner::Borrowed { view, .. } => view,
                _ => return None,
            };
            return matches!(element().kind, Kind::Scalar(Scalar::Utf8)).then_some(Key::Text(view));
        }
        let mut order = Order::default();
        order.add(shape, 0)?;
        let is_integer = |field: &KeyField| {
            !matches!(field.scalar, Scalar::F32 | Scalar::F64)
                && field.arms.iter().all(|(_, arm)| arm.fields.is_empty())
        };
        let bytes: usize = order.fields.iter().map(|field| field.scalar.size()).sum();
        order.is_word = bytes <= 8 && order.fields.iter().all(is_integer);
        Some(Key::Value(Layout::of(shape).size, order))
    }

    /// The bytes by which a key sorts, given a string's own or the device bytes of any other.
    #[inline(always)]
    pub fn sorting_bytes<'a>(&self, key: &'a [u8], buffer: &'a mut SortingBytes) -> &'a [u8] {
        let Key::Value(_, order) = self else { return key };
        buffer.clear();
        order.append(key, buffer);
        buffer
    }

    /// Those bytes as one word, if the key is at most 8 bytes of integers. Comparing words is several times as quick.
    #[inline(always)]
    pub fn sorting_word(&self, key: &[u8]) -> Option<u64> {
        let Key::Value(_, Order { fields, is_word: true }) = self else { return None };
        let add = |(word, left): (u64, usize), field: &KeyField| {
            let (size, is_signed) = (field.scalar.size(), u64::from(field.scalar.is_signed()));
            let number = word_of(&key[field.offset..][..size]) ^ is_signed << (8 * size - 1);
            (word | number << (8 * (left - size)), left - size)
        };
        Some(fields.iter().fold((0, 8), add).0)
    }

    /// The hash of a key, given the same.
    pub(super) fn hash(&self, key: &[u8], seed: u64) -> u64 {
        match self {
            Key::Text(_) => mix(add_bytes(seed, key) ^ key.len() as u64),
            Key::Value(_, order) => order.hash(key, seed),
        }
    }
}

impl Order {
    fn add(&mut self, shape: &'static Shape, offset: usize) -> Option<()> {
        match &shape.kind {
            Kind::Scalar(scalar) | Kind::NonZero(scalar) => {
                self.fields.push(KeyField { offset, scalar: *scalar, arms: Vec::new() })
            }
            Kind::Transparent(inner) => self.add(inner(), offset)?,
            Kind::Array { element, len } => {
                let size = Layout::of(element()).size;
                (0..*len).try_for_each(|i| self.add(element(), offset + i * size))?;
            }
            Kind::Struct(record) => self.add_record(&Record::of(record.fields, 1), offset)?,
            Kind::Enum(choice) => {
                let tagged = Tagged::of_enum(choice);
                let mut arms = Vec::new();
                for variant in choice.variants {
                    let mut order = Order::default();
                    order.add_record(&Record::of_variant(variant), offset + tagged.payload)?;
                    arms.push((variant.discriminant, order));
                }
                self.fields.push(KeyField { offset, scalar: tagged.tag, arms });
            }
            Kind::Option { some, .. } => {
                let mut order = Order::default();
                order.add(some(), offset + Tagged::of_option(some()).payload)?;
                self.fields.push(KeyField { offset, scalar: Scalar::Bool, arms: vec![(1, order)] });
            }
            _ => return None,
        }
        Some(())
    }

    fn add_record(&mut self, record: &Record, offset: usize) -> Option<()> {
        record.members.iter().try_for_each(|member| match member.field.role {
            Role::Skipped(_) | Role::Opaque(_) => Some(()),
            Role::WriteOnly => None,
            Role::Copied | Role::ReadOnly => self.add((member.field.shape)(), offset + member.offset),
        })
    }

    fn hash(&self, key: &[u8], hash: u64) -> u64 {
        self.fields.iter().fold(hash, |hash, field| {
            let bytes = &key[field.offset..][..field.scalar.size()];
            // SAFETY: `bytes` has the scalar's size.
            let number = unsafe { read_integer(field.scalar, bytes.as_ptr()) };
            let (hash, arm) = (add_bytes(hash, bytes), field.arms.iter().find(|(tag, _)| *tag == number));
            arm.map_or(hash, |(_, order)| order.hash(key, hash))
        })
    }

    /// Appends the sorting form of the key whose device bytes are `key`.
    #[inline]
    fn append(&self, key: &[u8], out: &mut SortingBytes) {
        for field in &self.fields {
            let bytes = &key[field.offset..][..field.scalar.size()];
            // SAFETY: `bytes` has the scalar's size.
            let number = unsafe { read_integer(field.scalar, bytes.as_ptr()) };
            let (bits, sign) = ((number as u128) << (128 - 8 * bytes.len()), 1 << 127);
            let sorting = match field.scalar {
                Scalar::F32 | Scalar::F64 if bits & sign != 0 => !bits,
                Scalar::F32 | Scalar::F64 => bits ^ sign,
                scalar => bits ^ if scalar.is_signed() { sign } else { 0 },
            };
            let len = out.len();
            out.extend_from_slice(&sorting.to_be_bytes());
            out.truncate(len + bytes.len());
            if let Some((_, order)) = field.arms.iter().find(|(discriminant, _)| *discriminant == number) {
                order.append(key, out);
            }
        }
    }
}
