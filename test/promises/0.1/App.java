import java.io.File;
import minnow.Backend;
import minnow.Config;
import minnow.Interpreter;
import minnow.MinnowException;
import minnow.Session;

/** Sums three frames in a session's state, resets it, and asks for what is not there. */
public class App {
    public static void main(String[] arguments) {
        Config config = new Config().backends(Backend.CPU).threads(2).shape("x", 3).state("total", "y");
        try (Interpreter net = Interpreter.fromFile(new File(arguments[0]));
            Session session = net.createSession(config)) {
            System.out.println(String.join(" ", net.getInputNames()) + " " + net.getOutputNames().get(0));
            session.input("x").write(new float[] {1, 2, 3});
            for (int frames : new int[] {3, 1}) {
                session.resetState();
                for (int i = 0; i < frames; ++i) session.run();
                float[] sums = new float[session.output("y").size(0)];
                session.output("y").read(sums);
                System.out.printf("%.0f %.0f %.0f%n", sums[0], sums[1], sums[2]);
            }
            session.input("z");
        } catch (MinnowException failure) {
            System.out.println(failure.getCode() == MinnowException.Code.INVALID_ARGUMENT ? "refused" : failure);
        }
    }
}
