import java.nio.ByteBuffer;
import minnow.Image;
import minnow.ImageProcess;
import minnow.Matrix;
import minnow.Session;
import minnow.Tensor;

/**
 * Detects objects in a camera's YUV frames, with no allocation per frame.
 * The model comes from `minnow convert --detect yolo`.
 */
public final class Detector {
    private static final int MAX_BOXES = 100;

    /** These hold the last frame's detections, best first. A box is left, top, right and bottom in frame pixels. */
    public final float[] boxes = new float[4 * MAX_BOXES];
    public final float[] scores = new float[MAX_BOXES];
    public final int[] classes = new int[MAX_BOXES];

    private final ImageProcess process = new ImageProcess().scale(1 / 255f).padding(114);
    private final Image frame = new Image();
    private final Session session;
    private final Tensor input, boxTensor, scoreTensor, classTensor;
    private final Matrix toInput, toFrame;
    private final int width, height;

    /** `degrees` is the clockwise rotation that makes a frame upright, which CameraX calls rotationDegrees. */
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

    /** Runs the model on a YUV_420_888 frame, and returns the number of boxes found. */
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
