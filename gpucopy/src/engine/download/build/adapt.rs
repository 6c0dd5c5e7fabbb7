//! Builds the device forms of adapted fields, and has their adapters convert them.

use super::commit::commit;
use super::converted::{ConvertedValues, LastForm};
use super::prebuilt::PrebuiltValues;
use super::state::CHECKED;
use crate::engine::download::check::Checked;
use crate::engine::download::forms::FormRun;
use crate::engine::download::frontier::Pair;
use crate::engine::download::origin::Failure;
use crate::engine::download::reader::{DeviceBytes, Reader};
use crate::engine::plan::{AdaptedType, Count, Op, Plan, Step};
use crate::engine::schedule::WorkerPool;
use crate::engine::upload::validate;
use crate::engine::walk::{DevicePtr, Fault, Owned, join_paths, prefetch_ahead};
use crate::error::Problem;
use crate::types::shape::FromItemsFn;

/// Fewer forms than this are not worth another thread.
const LEAST_SHARE: usize = 2048;
/// Threads would share the copying of a vector with more bytes than this.
const SHORT: usize = 4096;

/// Why a conversion ended: the failure, and the address of the field whose path it lacks.
type FailedConversion = (Failure, DevicePtr);

/// Runs all of the user's code that a build needs before it starts.
pub(in crate::engine::download) fn prebuild<'a>(checked: &'a Checked) -> Result<PrebuiltValues<'a>, Failure> {
    let (program, pool) = (checked.request.origin.program, checked.request.memory.pool);
    let mut prebuilt = PrebuiltValues::new(checked);
    let nests = |adapter: usize| program.plans[program.adapters[adapter].form_plan].reach.adapters;
    // Forms that have no adapted fields of their own come first, and are built together.
    for adapter in (0..program.adapters.len()).filter(|adapter| !nests(*adapter)) {
        if program.adapters[adapter].on_any_thread {
            if convert_on_all_threads(checked, &prebuilt, adapter) {
                continue;
            }
            // Which of several refusals is reported must not depend on the threads, so it starts again on one.
            prebuilt.converted[adapter] = ConvertedValues::new(checked, adapter);
        }
        let runs = prebuilt.converted[adapter].runs(usize::MAX);
        convert(checked, &prebuilt, adapter, &runs, Some(pool))
            .map_err(|refusal| with_path(checked, adapter, refusal))?;
    }
    // The others come inner first.
    let mut nesting: Vec<_> = checked.adapted.iter().filter(|run| nests(run.adapter)).copied().collect();
    nesting.sort_by_key(|run| std::cmp::Reverse(run.sequence));
    for runs in nesting.chunk_by(|a, b| a.sequence == b.sequence) {
        let adapter = runs[0].adapter;
        convert(checked, &prebuilt, adapter, runs, Some(pool))
            .map_err(|refusal| with_path(checked, adapter, refusal))?;
    }
    Ok(prebuilt)
}

/// Takes an adapter that runs on any thread. Returns whether every form was converted.
fn convert_on_all_threads(checked: &Checked, prebuilt: &PrebuiltValues, adapter: usize) -> bool {
    let (pool, converted) = (checked.request.memory.pool, &prebuilt.converted[adapter]);
    // Threads that wrote near one another would wait for the same new pages.
    let most = (converted.len() / (2 * pool.threads())).max(LEAST_SHARE);
    let runs = converted.runs(most / 4);
    let shares = runs.chunks((runs.len() * most / converted.len().max(1)).max(1));
    // A few containers may still be long, and then threads share the build of their elements.
    let inner_pool = (shares.len() < pool.threads()).then_some(pool);
    pool.all(shares, |runs| convert(checked, prebuilt, adapter, runs, inner_pool).is_ok())
}

fn with_path(checked: &Checked, adapter: usize, (failure, address): FailedConversion) -> Failure {
    let Failure::Refused(fault) = failure else { return failure };
    match checked.request.path_of(adapter, address) {
        Ok(path) => Fault { path: join_paths(&path, &fault.path), ..fault }.into(),
        Err(failure) => failure,
    }
}

/// The forms must be ones that the check has listed and no other call gets, whose own adapted fields have been
/// converted.
fn convert(
    checked: &Checked,
    prebuilt: &PrebuiltValues,
    adapter: usize,
    runs: &[FormRun],
    pool: Option<&WorkerPool>,
) -> Result<(), FailedConversion> {
    let (memory, program) = (checked.request.memory, checked.request.origin.program);
    let (AdaptedType { conversion, form_plan, .. }, results) =
        (program.adapters[adapter], &prebuilt.converted[adapter]);
    let plan = &program.plans[form_plan];
    let runs = match (conversion.from_items, &plan.steps[..]) {
        (Some(from_items), [Step { op: Op::Follow(items), .. }])
            if matches!(items.count, Count::Stored)
                && program.plans[items.plan].plain
                && conversion.steps.is_none() =>
        {
            let reader = Reader::new(memory, program);
            // SAFETY: only a `contiguous` type has `from_items`, and its form is one vector, here of these items. They
            // have no adapted fields, so the runs are those of `results`.
            &unsafe { convert_items(reader, &program.plans[items.plan], runs, from_items, results)? }
        }
        _ => runs,
    };
    let (len, forms) = (runs.iter().map(|run| run.len).sum(), runs.iter().flat_map(FormRun::forms));
    if len == 0 {
        return Ok(());
    }

    let mut built = Owned::with_capacity(plan.shape, len);
    // SAFETY: the forms were checked, and each has room of its own. They are all initialised when the build ends.
    unsafe {
        let cleanup = commit(checked, prebuilt, pool, |builder| {
            // They lie last first, so that the first is the first to be given up.
            let pair =
                |(index, (address, bytes))| Pair { bytes, address, host: built.at(index), object: DevicePtr::NULL };
            builder.frontier.work.queue(plan, false).extend(forms.clone().rev().enumerate().map(pair));
        });
        built.set_len(len);
        cleanup.finish(memory).map_err(|error| (error.into(), DevicePtr::NULL))?;
    }
    let mut last = LastForm::default();
    for (address, _) in forms {
        let form = built.at(built.len() - 1);
        if plan.reach.validates && program.validates {
            // SAFETY: the form is valid.
            unsafe { validate(plan, form.raw(), None, memory.pool) }.map_err(|fault| (fault.into(), address))?;
        }
        built.pop();
        // SAFETY: `from_device` moves out of the form, which was given up, and initialises a field if it succeeds.
        let made = unsafe { results.add(address, &mut last, |value| (conversion.from_device)(form.raw(), value)) };
        made.map_err(|reason| refusal(reason, address))?;
    }
    Ok(())
}

fn refusal(reason: String, address: DevicePtr) -> FailedConversion {
    let message = format!("is refused by its adapter: {reason}");
    (Fault { path: String::new(), problem: Problem::Rejected, message }.into(), address)
}

/// Makes `contiguous` fields straight from the bytes of their items. It stops at the first that has many items, or items
/// that the host has no copy of, and returns the forms from that one on.
///
/// # Safety
///
/// The forms must be as [`convert`] takes them, and vectors of these plain items, in runs that `results` gave.
/// `from_items` must be their adapter's.
unsafe fn convert_items(
    mut reader: Reader,
    items: &Plan,
    runs: &[FormRun],
    from_items: FromItemsFn,
    results: &ConvertedValues,
) -> Result<Vec<FormRun>, FailedConversion> {
    let mut window = reader.window(items);
    let mut make = |(address, form): (_, DeviceBytes), field| {
        // SAFETY: such a form starts with an address and a length.
        let (from, len): (DevicePtr, usize) = unsafe { (form.read(), form.add(8).read()) };
        let copy = match window.bytes(from, len * items.stride, items.align) {
            _ if len * items.stride > SHORT => return Ok(false),
            Some(copy) => copy,
            None if len == 0 => form,
            None if reader.find(items, from, len).is_err() || reader.window(items).region.copy.is_null() => {
                return Ok(false);
            }
            None => {
                let copy = reader.bytes(items, from, len);
                window = reader.window(items);
                copy.ok_or_else(|| (reader.memory.failure().expect_err(CHECKED).into(), address))?
            }
        };
        prefetch_ahead(form.raw());
        prefetch_ahead(copy.raw());
        // SAFETY: these are the bytes of that many items, which were checked, and that is room for a field.
        unsafe { from_items(copy.raw(), len, field) }.map(|()| true).map_err(|reason| refusal(reason, address))
    };
    for (index, run) in runs.iter().enumerate() {
        // SAFETY: `make` initialises a field if it returns true. A vector has a size, and no other call gets these.
        let made = unsafe { results.add_run(*run, &mut make)? };
        if made < run.len {
            return Ok([&[run.piece(made, run.len)], &runs[index + 1..]].concat());
        }
    }
    Ok(Vec::new())
}
