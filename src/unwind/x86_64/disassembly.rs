//! x86-64 instructions, spelled as objdump spells them.

use super::X86_64;
use crate::unwind::disassembly::{Decoded, Disassembler, Flow};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Formatter, GasFormatter, Instruction, Mnemonic, OpKind};

impl Disassembler for X86_64 {
    fn decode(&self, code: &[u8], start: u64, boundaries: &[u64]) -> Vec<Decoded> {
        let Some(code_end) = start.checked_add(code.len() as u64) else { return Vec::new() };
        let (mut all, mut address, mut previous) = (Vec::new(), start, Instruction::default());
        for end in boundaries.iter().copied().chain([code_end]).map(|end| end.min(code_end)) {
            let mut decoder = Decoder::new(64, &code[..end.saturating_sub(start) as usize], DecoderOptions::NONE);
            while address < end && decoder.set_position((address - start) as usize).is_ok() {
                decoder.set_ip(address);
                let instruction = decoder.decode();
                let size = if instruction.is_invalid() { 1 } else { instruction.len() as u64 };
                let flow = flow(&instruction);
                let target = target(&instruction, &previous).filter(|_| !matches!(flow, Flow::Next | Flow::End));
                all.push(Decoded { addresses: address..address + size, flow, target });
                (address, previous) = (address + size, instruction);
            }
        }
        all
    }

    fn text(&self, bytes: &[u8], address: u64) -> String {
        let instruction = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
        if instruction.is_invalid() {
            return format!(".byte  {:#x}", bytes.first().unwrap_or(&0));
        }
        let (mut formatter, mut text) = (GasFormatter::new(), String::new());
        let options = formatter.options_mut();
        options.set_first_operand_char_index(7);
        options.set_uppercase_hex(false);
        options.set_small_hex_numbers_in_decimal(false);
        options.set_branch_leading_zeros(false);
        options.set_rip_relative_addresses(true);
        formatter.format(&instruction, &mut text);
        text
    }
}

fn flow(instruction: &Instruction) -> Flow {
    match instruction.flow_control() {
        _ if instruction.mnemonic() == Mnemonic::Hlt => Flow::End,
        FlowControl::Call | FlowControl::IndirectCall => Flow::Call,
        FlowControl::ConditionalBranch => Flow::Branch,
        FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => Flow::Jump,
        FlowControl::Return | FlowControl::Exception | FlowControl::Interrupt => Flow::End,
        _ => Flow::Next,
    }
}

/// HotSpot reaches a far address by moving it into a register just before.
fn target(instruction: &Instruction, previous: &Instruction) -> Option<u64> {
    match instruction.op0_kind() {
        OpKind::NearBranch64 => Some(instruction.near_branch_target()),
        OpKind::Register if previous.mnemonic() == Mnemonic::Mov => {
            previous.try_immediate(1).ok().filter(|_| previous.op0_register() == instruction.op0_register())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(code: &[u8], boundaries: &[u64]) -> Vec<(String, Option<u64>)> {
        let bytes = |it: &Decoded| &code[it.addresses.start as usize - 0x100..it.addresses.end as usize - 0x100];
        let decoded = X86_64.decode(code, 0x100, boundaries);
        decoded.iter().map(|it| (X86_64.text(bytes(it), it.addresses.start), it.target)).collect()
    }

    #[test]
    fn a_call_through_a_register_has_a_target_only_if_that_was_just_loaded() {
        let (load, call) = (b"\x49\xba\x01\0\0\0\0\x7f\0\0", b"\x41\xff\xd2");
        let code = [&load[..], call, call, load, b"\xff\xd0\x7c\xe2"].concat();
        let expected = [
            ("movabs $0x7f0000000001,%r10", None),
            ("call   *%r10", Some(0x7f00_0000_0001)),
            ("call   *%r10", None),
            ("movabs $0x7f0000000001,%r10", None),
            ("call   *%rax", None),
            ("jl     0x100", Some(0x100)),
        ];
        assert_eq!(listing(&code, &[0x10a]), expected.map(|(text, target)| (text.to_owned(), target)));
    }

    #[test]
    fn a_boundary_ends_what_a_patch_has_left_of_an_instruction() {
        let texts = |boundaries| listing(b"\0\xc3", boundaries).into_iter().map(|(text, _)| text).collect::<Vec<_>>();
        assert_eq!(texts(&[]), ["add    %al,%bl"]);
        assert_eq!(texts(&[0, 0x101, 0x999]), [".byte  0x0", "ret"]);
        assert_eq!(X86_64.decode(&[0x90; 2], u64::MAX, &[]), []);
    }
}
