//! Random trees of enums, graphs of handles, and long lists of small arrays, which the engine takes a strip at a time.
//! The fuzzers use this file too.

use crate::sample::{Dice, Sample, Suit, list_all};
use gpucopy::DeviceCopy;
use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

#[derive(DeviceCopy)]
pub enum Expression {
    Number(f32),
    Name(String),
    Negated(Box<Expression>),
    Sum(Box<Expression>, Box<Expression>),
    Call(Suit, Vec<Expression>),
    Cell([Option<Box<Expression>>; 3]),
}

impl Expression {
    /// It has about `below` more nodes.
    fn grow(dice: &mut Dice, below: usize) -> Self {
        let (choice, left) = (u8::roll(dice), usize::roll(dice) % (below + 1));
        let mut boxed = |below| Box::new(Self::grow(dice, below));
        match (below, choice % 4) {
            (0, 0) => Self::Name(String::roll(dice)),
            (0, _) => Self::Number(f32::roll(dice)),
            (_, 0) => Self::Negated(boxed(below - 1)),
            (_, 1) => Self::Sum(boxed(left / 2), boxed(below - left / 2 - 1)),
            (_, 2) => Self::Call(Suit::Spades, (0..4).map(|_| *boxed(below / 5)).collect()),
            _ => Self::Cell([left, 0, below - left].map(|len| len.checked_sub(1).map(&mut boxed))),
        }
    }
}

#[derive(DeviceCopy)]
pub struct Task {
    name: String,
    needs: Vec<Arc<Task>>,
}

/// Some tasks have one handle, and some have many.
#[derive(DeviceCopy)]
pub struct Tasks(Vec<Arc<Task>>);

impl Tasks {
    /// Numbers each task when it is first met, so the words tell which handles share one.
    fn list_once_each(&self, words: &mut Vec<u64>) {
        let (mut numbers, mut handles) = (HashMap::new(), Vec::from_iter(&self.0));
        while let Some(task) = handles.pop() {
            let next = numbers.len();
            let number = *numbers.entry(Arc::as_ptr(task)).or_insert(next);
            number.list(words);
            if number == next {
                task.name.list(words);
                task.needs.len().list(words);
                handles.extend(&task.needs);
            }
        }
    }
}

#[derive(DeviceCopy)]
pub struct Roomy(#[device_copy(keep_capacity)] Vec<i16>);

/// A download must walk the old ones too, to keep the skipped field.
#[derive(DeviceCopy)]
pub struct Cached {
    value: u32,
    #[device_copy(skip)]
    cache: Box<u64>,
}

/// Its own drop reads its children.
#[derive(DeviceCopy)]
pub struct Guarded {
    name: Box<str>,
    children: Vec<Guarded>,
}

impl Drop for Guarded {
    fn drop(&mut self) {
        self.name.words();
        self.children.iter().for_each(|child| _ = child.name.words());
    }
}

samples! { |dice, it, words|
    [] Expression => {
        let below = Vec::<u8>::roll(dice).len();
        Expression::grow(dice, below)
    }, match it {
        Expression::Number(number) => (words.push(0), number.list(words)).1,
        Expression::Name(name) => (words.push(1), name.list(words)).1,
        Expression::Negated(inner) => (words.push(2), inner.list(words)).1,
        Expression::Sum(left, right) => (words.push(3), left.list(words), right.list(words)).2,
        Expression::Call(suit, arguments) => (words.push(4), suit.list(words), arguments.list(words)).2,
        Expression::Cell(children) => (words.push(5), children.list(words)).1,
    };
    [] Tasks => {
        let mut tasks = Vec::<Arc<Task>>::new();
        for name in Vec::<String>::roll(dice) {
            let earlier = |dice: &mut Dice| tasks.get(usize::roll(dice) % (tasks.len() + 1)).cloned();
            let needs = (0..u8::roll(dice) % 4).filter_map(|_| earlier(dice)).collect();
            tasks.push(Arc::new(Task { name, needs }));
        }
        tasks.retain(|_| bool::roll(dice));
        Tasks(tasks)
    }, it.list_once_each(words);
    [] Roomy => {
        let mut items = Vec::roll(dice);
        items.reserve_exact(usize::roll(dice) % 5);
        Roomy(items)
    }, it.0.list(words);
    [] Cached => Cached { value: u32::roll(dice), cache: Box::default() }, (it.value, *it.cache).list(words);
    [] Guarded => Guarded { name: Sample::roll(dice), children: Sample::roll(dice) }, {
        it.name.list(words);
        list_all(it.children.iter(), words)
    };
}

records! {
    /// Any thread may drop it.
    Sprawling {
        expressions: Vec<Expression>,
        tasks: Tasks,
        flags: Vec<Vec<bool>>,
        rings: Vec<VecDeque<u32>>,
        roomy: Vec<Roomy>,
        cached: Vec<Vec<Cached>>,
        texts: Vec<Arc<str>>,
    }
    /// Only the calling thread may drop its first two fields.
    Confined {
        cells: Vec<Rc<RefCell<Expression>>>,
        guarded: Vec<Guarded>,
        sprawling: Sprawling,
    }
}
