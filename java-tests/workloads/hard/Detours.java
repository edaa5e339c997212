package hard;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.lang.reflect.Method;
import java.math.BigInteger;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedList;
import java.util.RandomAccess;
import java.util.TreeSet;
import java.util.zip.CRC32;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/**
 * More ways out of ordinary compiled code. Arguments: a case, and milliseconds, which count after its set-up.
 * Every sample of the thread "case" lies under Thread.run and Detours.CASE.
 */
public final class Detours implements Runnable {
    private static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 0));
    private static final MethodHandle CONSTANT = SITE.dynamicInvoker();
    private static final RuntimeException THROWN = new IllegalStateException();
    static volatile long sink;
    static long nanos, end;
    final String name;

    Detours(String name) { this.name = name; }

    static boolean running() { return System.nanoTime() < (end == 0 ? end = System.nanoTime() + nanos : end); }

    static void burn(int rounds) {
        long x = 1;
        for (int i = 0; i < rounds; i++) x = (x * 6364136223846793005L + i) ^ x >>> 29;
        sink = x;
    }

    static int compiledCaller(int round) throws Throwable {
        int before = (int) CONSTANT.invokeExact();
        invalidate(round);
        return before;
    }

    static void invalidate(int round) {
        if (round % 20_000 == 0) {
            SITE.setTarget(MethodHandles.constant(int.class, round));
            burn(3_000_000);
        }
    }

    /** Run with invalidate not inlined. It burns its time under compiledCaller, whose frame it has deoptimised. */
    static void deoptimisation() throws Throwable {
        for (int round = 1; running(); round++) sink += compiledCaller(round);
    }

    /** Another thread keeps stopping this one, in a loop and on its returns. */
    static void safepoints() {
        Thread self = Thread.currentThread();
        Thread stopper = new Thread(() -> { while (running()) sink += self.getStackTrace().length; }, "stopper");
        stopper.start();
        while (running()) {
            for (long i = 0; i < 1000 + (sink & 1); i++) burn(20);
        }
    }

    static long wide(long a, long b, long c, long d, long e, long f, long g, double h, long i, Object j) {
        return narrow(a + b + c, d + e + f, g, i, a, b, c, d) + (long) h + j.hashCode();
    }

    static long narrow(long a, long b, long c, long d, long e, long f, long g, long h) {
        return a ^ b ^ c ^ d ^ e ^ f ^ g ^ h;
    }

    static long callWide(long x) { return wide(x, x, x, x, x, x, x, x, x, ""); }

    /** Run with wide excluded from compilation: each call passes both adapters, with arguments on the stack. */
    static void adapters() {
        while (running()) {
            for (int i = 0; i < 1000; i++) sink = callWide(i);
        }
    }

    static void handles() throws Throwable {
        MethodType type = MethodType.methodType(long.class, long.class);
        MethodHandle direct = MethodHandles.lookup().findStatic(Detours.class, "callWide", type);
        MethodHandle[] handles = {direct, MethodHandles.filterArguments(direct, 0, direct)};
        Method reflected = Detours.class.getDeclaredMethod("callWide", long.class);
        while (running()) {
            for (int i = 0; i < 1000; i++) sink = (long) handles[i & 1].invokeExact(sink);
            for (int i = 0; i < 100; i++) sink = (Long) reflected.invoke(null, sink);
        }
    }

    /** Calls through tables, and searches for interfaces. */
    static void dispatch() {
        Collection<?>[] kinds = {new ArrayList<>(), new LinkedList<>(), new HashSet<>(), new TreeSet<>(), new ArrayDeque<>()};
        while (running()) {
            long total = 0;
            for (int i = 0; i < 1000; i++) {
                Object kind = kinds[i % kinds.length];
                total += ((Collection<?>) kind).size() + (kind instanceof RandomAccess ? 1 : kind instanceof Cloneable ? 2 : 3);
                total += kind.equals(kinds) ? 1 : 0;
            }
            sink = total;
        }
    }

    static int rethrow(int depth) {
        if (depth == 0) throw THROWN;
        synchronized (THROWN) {
            return rethrow(depth - 1) + 1;
        }
    }

    /** With no trace to fill in, the time goes to unwinding itself. */
    static void unwinding() {
        while (running()) {
            try { rethrow(12); } catch (IllegalStateException expected) { sink++; }
        }
    }

    static void intrinsics() throws Exception {
        byte[] bytes = new byte[2048], nonce = new byte[12];
        Object[] objects = new Object[512], strings = new String[512];
        BigInteger big = BigInteger.ONE.shiftLeft(2048).subtract(BigInteger.TEN).add(BigInteger.ONE);
        Cipher cipher = Cipher.getInstance("AES/GCM/NoPadding");
        Arrays.fill(objects, "");
        for (int round = 0; running(); round++) {
            CRC32 checksum = new CRC32();
            checksum.update(bytes);
            System.arraycopy(objects, 0, strings, 0, objects.length);
            sink += big.multiply(big.negate()).bitLength() + Arrays.hashCode(bytes.clone()) + checksum.getValue();
            sink += (long) (Math.exp(round * 1e-6) + Math.log(round) + Math.tan(round)) + new int[4][8].length;
            if (round % 16 == 0) {
                nonce[0]++;
                cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(bytes, 0, 16, "AES"), new GCMParameterSpec(128, nonce));
                sink += cipher.doFinal(bytes).length;
            }
        }
    }

    @Override
    public void run() {
        try {
            switch (name) {
                case "deoptimisation": deoptimisation(); break;
                case "safepoints": safepoints(); break;
                case "adapters": adapters(); break;
                case "handles": handles(); break;
                case "dispatch": dispatch(); break;
                case "unwinding": unwinding(); break;
                case "intrinsics": intrinsics(); break;
                default: throw new IllegalArgumentException(name);
            }
        } catch (Throwable e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] args) {
        nanos = Long.parseLong(args[1]) * 1_000_000;
        new Thread(new Detours(args[0]), "case").start();
    }
}
