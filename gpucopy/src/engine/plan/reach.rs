//! Works out what each plan leads to, once all the plans of a program are known.

use super::follow::Follow;
use super::program::{Op, Plan, Program, Reach, Sharing, Step};
use super::steps::for_each;
use crate::types::shape::{Kind, Owner, Shape};
use foldhash::HashMap;
use typeid::ConstTypeId;

/// The plan that an operation goes on with. No walk goes on through a `Weak`.
fn next_plan(op: &Op) -> Option<usize> {
    match op {
        Op::Follow(follow) if !matches!(follow.owner, Owner::Weak(_)) => Some(follow.plan),
        Op::Map(map) => Some(map.plan),
        Op::Convert(_, plan) => Some(*plan),
        _ => None,
    }
}

/// What these steps hold or lead to, as far as the program's plans know it.
pub(crate) fn reach_of(program: &Program, steps: &[Step]) -> Reach {
    let mut reach = Reach::default();
    for_each(steps, &mut |op| {
        let next = next_plan(op).map_or_else(Reach::default, |plan| program.plans[plan].reach);
        let owner = if let Op::Follow(follow) = op { Some(follow.owner) } else { None };
        let is_foreign = matches!(owner, Some(Owner::Foreign(_)));
        let is_adapted = matches!(op, Op::Convert(..));
        let is_locked = matches!(op, Op::Cell(cell, _) if cell.lock.is_some() && program.peek_for(cell).is_none());
        let needs_old = |follow: &Follow| follow.is_borrowed() || follow.keep_capacity || follow.has_function();
        reach.paired |= next.paired || matches!(op, Op::Follow(follow) if needs_old(follow));
        reach.paired |= matches!(op, Op::Host(_) | Op::Map(_) | Op::Columns(_) | Op::ReadOnly(_));
        reach.needs_caller |= next.needs_caller || is_locked || is_foreign;
        reach.needs_caller |= matches!(op, Op::Convert(adapter, _) if !program.adapters[*adapter].on_any_thread);
        reach.targets |= next.targets || matches!(op, Op::Site(_));
        reach.validates |= next.validates || matches!(op, Op::Validate(_));
        reach.validates |= matches!(op, Op::Columns(columns) if columns.validates);
        reach.adapters |= next.adapters || is_adapted;
        reach.handles |= next.handles || matches!(owner, Some(Owner::Shared(_) | Owner::Weak(_)));
    });
    reach
}

/// Sets `reach` and `is_deep` in every plan. They start as nothing and as true.
pub(super) fn settle(program: &mut Program) {
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        // A plan is made after the first one that leads to it, so this order takes few rounds.
        for id in (0..program.plans.len()).rev() {
            let (plan, mut is_deep) = (&program.plans[id], false);
            for_each(&plan.steps, &mut |op| is_deep |= next_plan(op).is_some_and(|next| program.plans[next].is_deep));
            let reach = reach_of(program, &plan.steps);
            has_changed |= (reach, is_deep) != (plan.reach, plan.is_deep);
            (program.plans[id].reach, program.plans[id].is_deep) = (reach, is_deep);
        }
    }
}

/// Whether a walk meets each handle only once, and no handle can join the value or have its count raced on meanwhile.
pub(super) fn trusts_counts(program: &Program) -> bool {
    // A reference or a raw pointer can lead to a handle twice. An adapter can change the count of an `Rc` while another
    // thread reads it.
    let mut trusts = program.object_kinds.iter().all(|kind| match kind.sharing {
        Sharing::Counted { atomic, .. } => atomic || program.adapters.is_empty(),
        Sharing::Reference | Sharing::Raw(_) => false,
    });
    let mut kinds = HashMap::default();
    for plan in &program.plans {
        for_each(&plan.steps, &mut |op| match op {
            // A cell can gain a handle before it is locked. It can also close a cycle through the root, whose handles are
            // then met as the root's and again as those of an object.
            Op::Cell(_, steps) => trusts &= !reach_of(program, steps).handles,
            // An object is walked once for each kind that it is seen as, such as `Rc<[T; 1]>` and `Rc<[T]>`.
            Op::Follow(follow) if matches!(follow.owner, Owner::Shared(_)) => {
                let Plan { shape, reach, .. } = &program.plans[follow.plan];
                trusts &= !reach.handles
                    || *kinds.entry(innermost(shape)).or_insert(follow.object_kind) == follow.object_kind;
            }
            _ => {}
        });
    }
    trusts
}

/// The host type, or that of the elements if it is an array.
fn innermost(shape: &Shape) -> ConstTypeId {
    if let Kind::Array { element, .. } = shape.kind { innermost(element()) } else { shape.host_id() }
}
