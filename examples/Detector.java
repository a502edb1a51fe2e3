import java.nio.ByteBuffer;
import minnow.Image;
import minnow.ImageProcess;
import minnow.Matrix;
import minnow.Session;
import minnow.Tensor;

/**
 * From a camera's YUV planes to boxes, with no allocation per frame. The model is from `minnow convert --detect yolo`.
 */
public final class Detector {
    private static final int MOST = 100;

    /** Of the last frame, the best first. A box is a left, top, right and bottom, in the frame's pixels. */
    public final float[] boxes = new float[4 * MOST];
    public final float[] scores = new float[MOST];
    public final int[] classes = new int[MOST];

    private final ImageProcess process = new ImageProcess().scale(1 / 255f).padding(114);
    private final Image frame = new Image();
    private final Session session;
    private final Tensor input, boxTensor, scoreTensor, classTensor;
    private final Matrix toInput, toFrame;
    private final int width, height;

    /** `degrees` turns a frame upright, as CameraX's rotationDegrees does. */
    public Detector(Session session, int width, int height, int degrees) {
        this.session = session;
        this.width = width;
        this.height = height;
        input = session.input();
        boxTensor = session.output("boxes");
        scoreTensor = session.output("scores");
        classTensor = session.output("classes");
        toInput = Matrix.fit(width, height, input.size(3), input.size(2), Matrix.Fit.LETTERBOX, degrees);
        toFrame = toInput.inverse();
    }

    /** Returns the number of boxes. */
    public int detect(ByteBuffer y, ByteBuffer u, ByteBuffer v, int yStride, int uvStride, int uvStep) {
        process.convert(frame.setYuv420(y, u, v, width, height, yStride, uvStride, uvStep), toInput, input);
        session.run();
        boxTensor.read(boxes);
        scoreTensor.read(scores);
        classTensor.read(classes);
        toFrame.mapBoxes(boxes, scoreTensor.size(0));
        return scoreTensor.size(0);
    }
}
